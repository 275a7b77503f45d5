"""Every verb, on values and on files. Whatever a command does, a function here does."""
