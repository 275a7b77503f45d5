"""A policy, the one pipeline that runs it, and whether its certificate holds."""
