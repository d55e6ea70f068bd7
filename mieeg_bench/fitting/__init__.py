"""One pipeline on one fold: search, fit, calibrate, measure and save."""
