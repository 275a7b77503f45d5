"""Users' files in, results out. Nothing else in Prudent parses a file."""
