"""Limits on what a computation takes of the machine: memory, threads and garbage collection."""
