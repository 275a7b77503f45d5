"""Judges, which say whether an answer is correct and whether it is adequate."""
