"""Experiment classes: how they are declared, found and configured."""
