"""The built-in experiment families."""
