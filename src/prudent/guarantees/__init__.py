"""Calibrators, thresholds, bounds and drift. Numbers go in and out; it knows no model or text."""
