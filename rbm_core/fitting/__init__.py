"""Training a model and measuring its curve together, until the peak rule says to stop."""
