"""Benchmarks for asv, which `compare.py` runs too."""
