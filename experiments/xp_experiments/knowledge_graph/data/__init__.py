"""A graph's files, and the graph as numbers."""
