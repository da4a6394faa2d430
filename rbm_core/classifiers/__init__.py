"""The classifiers that judge features. Each is tuned on validation rows."""
