"""Texts against texts: by a utility, by meaning, or by a judge."""
