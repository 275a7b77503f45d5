"""The verbs of the Python API. Each has a command of the same name."""
