"""How well false and unsupported claims are found in long answers."""
