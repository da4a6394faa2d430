"""MLflow: which store to use, what goes into it, and the one writer."""
