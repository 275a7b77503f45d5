"""A user's own client, chain or function as a model. No library of theirs is imported here."""
