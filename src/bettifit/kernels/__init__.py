"""What all Numba kernels share: how they are compiled, and vector instructions."""
