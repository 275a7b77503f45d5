"""Scripts that build the weights that ship with the package."""
