"""A policy behind an OpenAI-compatible server. Importing its modules needs the serve extra."""
