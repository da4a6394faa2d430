"""Sending a sweep to a cluster, where it runs as a Ray job."""
