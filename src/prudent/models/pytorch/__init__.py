"""The runtime that runs transformers' models on torch. Importing its modules needs torch."""
