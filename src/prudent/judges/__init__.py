"""Verdicts on an answer: whether it is correct, and whether it is adequate."""
