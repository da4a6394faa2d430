"""Logging a sweep to MLflow: a parent run for the sweep, and a child run for each trial."""
