"""Language models and encoders: their protocols, loading them, and a folder for each runtime."""
