"""How well a score predicts errors. Knows numbers, not text."""
