"""Whether answers mean the same or contradict each other, and the clusters that follow."""
