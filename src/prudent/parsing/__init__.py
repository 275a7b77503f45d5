"""Parsers, which turn what a model wrote into what is shown and what is compared."""
