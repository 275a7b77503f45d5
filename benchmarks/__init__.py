"""Measurements beside peers. Run one as: python -m benchmarks.NAME DATA_FOLDER."""
