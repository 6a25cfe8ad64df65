"""Negative sampling, sparse updates and the trainers."""
