"""Faster ways to run the torch code: numba kernels on a CPU, and CUDA graphs on a GPU."""
