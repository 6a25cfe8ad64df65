"""Optuna studies over an experiment's search space."""
