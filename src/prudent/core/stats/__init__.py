"""Measures, the bootstrap, and the split into fitting and certifying questions."""
