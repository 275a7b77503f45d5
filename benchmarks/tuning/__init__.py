"""The quality of models tuned to hedge or to imitate MBR."""
