"""The runtime for models in this process. Importing its modules needs torch."""
