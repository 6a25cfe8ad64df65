"""Finds, loads and carries the user's own code."""
