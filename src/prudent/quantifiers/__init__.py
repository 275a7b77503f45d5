"""Quantifiers: from a belief, and a response to judge, to one number."""
