"""Experiments that label a clip of a talking mouth."""
