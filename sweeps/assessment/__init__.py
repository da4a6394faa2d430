"""Once the winner is chosen: its baselines, and the one look at the test rows."""
