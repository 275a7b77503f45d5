"""Decision rules: from a belief to a score for each candidate, and so to one response."""
