"""Saying a confidence in words."""
