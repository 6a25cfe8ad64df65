"""Finds an experiment and resolves its parameters."""
