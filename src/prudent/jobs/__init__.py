"""The one runner behind every batch command: streaming, in order, resumable, on many workers."""
