"""Language models: what one must offer, and the back ends that do."""
