"""The process that takes a sweep folder through its stages, from wherever it stands."""
