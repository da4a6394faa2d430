"""The driver: the process that runs a sweep's remaining stages, and writes its folder."""
