"""All that starts Ray, or subclasses a part of Ray Tune."""
