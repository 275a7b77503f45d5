"""Readers, which answer the open questions about a text that no exact rule can settle."""
