"""Experiments for a table of rows and columns."""
