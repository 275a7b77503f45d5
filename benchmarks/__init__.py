"""Measurements of Prudent. Run one as: python -m benchmarks.FOLDER.NAME DATA_FOLDER."""
