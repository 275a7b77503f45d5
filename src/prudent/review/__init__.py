"""Checks of a translation against its source. None of them needs torch."""
