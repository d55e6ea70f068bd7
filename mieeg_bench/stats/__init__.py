"""Metrics, chance levels and tests, from tables of trials or of subjects. No file is read."""
