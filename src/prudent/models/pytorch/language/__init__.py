"""Models that run in this process, through transformers. Everything in here imports torch."""
