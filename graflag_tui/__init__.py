"""Benchmark graph anomaly detection from the terminal."""

__version__ = "0.1.0"
