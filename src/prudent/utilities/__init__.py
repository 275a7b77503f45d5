"""Utilities: how good a candidate is, taking a sample as the truth."""
