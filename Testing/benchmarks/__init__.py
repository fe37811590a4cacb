"""Measurements that the docs quote. `python -m benchmarks --help` describes those of speed."""
