"""Loaders for the public data sets, and the labels that are kept in this repository."""
