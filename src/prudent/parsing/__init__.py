"""From what a model wrote to what is shown and what is compared."""
