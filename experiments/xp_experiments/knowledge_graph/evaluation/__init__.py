"""Filtered ranks, and what is kept of a query's scores."""
