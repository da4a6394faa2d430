"""From a config and its data to a checked plan. Nothing here starts a trial."""
