"""Paths, credentials, cores, and the state of this process."""
