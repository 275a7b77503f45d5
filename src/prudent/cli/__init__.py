"""The command line. A command parses flags, calls the library and prints.

Nothing here imports the library until a command runs, which keeps `--help` quick.
"""
