"""Fused numba kernels for the CPU's hot loops. Each is tested against the torch path."""
