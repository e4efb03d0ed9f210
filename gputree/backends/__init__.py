"""The kernel protocol and its three implementations: generic, Numba and CUDA."""
