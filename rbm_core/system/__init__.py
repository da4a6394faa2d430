"""Help with the machine: memory, threads, garbage collection and HTTP downloads."""
