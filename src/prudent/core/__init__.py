"""Values, settings, identity, errors and statistics. It knows no file, model or named part."""
