"""Settings, model identity, errors, caches and statistics, which every other package uses."""
