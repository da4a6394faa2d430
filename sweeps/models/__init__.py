"""Using a trained model: its likelihood, samples, features and predictions."""
