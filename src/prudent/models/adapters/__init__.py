"""Adapters that make a model of a user's own client, chain or function."""
