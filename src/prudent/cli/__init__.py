"""The command line. A command hands its flags to a function of `api`, and prints.

Nothing here imports `api` until a command runs, which keeps `--help` quick.
"""
