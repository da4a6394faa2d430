"""Published experiments, run afresh."""
