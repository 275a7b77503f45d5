"""Benchmarks on agents' runs."""
