"""A model to take away: one pipeline, trained on a whole study and saved with its preprocessing."""
