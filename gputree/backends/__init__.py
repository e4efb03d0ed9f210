"""The kernel protocol and its three implementations: generic, C++ and CUDA."""
