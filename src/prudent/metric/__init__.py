"""A learned translation metric that gives each score an error bar."""
