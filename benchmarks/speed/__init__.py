"""Times and memory of Prudent's kernels, commands and server."""
