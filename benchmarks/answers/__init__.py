"""How well answers are read, judged and given a confidence."""
