"""Benchmarks. Run `python -m bench` from the repository for the list."""
