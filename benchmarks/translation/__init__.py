"""The quality of the translation metric and of the checks on translations."""
