"""Learned readers, which answer questions about a text that no exact rule can settle."""
