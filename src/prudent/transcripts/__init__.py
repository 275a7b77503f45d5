"""An agent's transcript: its steps, and where the arguments of each call come from.

The gate on a tool call and the score of a whole run both read transcripts through this package.
"""
