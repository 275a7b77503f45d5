"""The claims of a long answer, held against other samples and against a context."""
