"""The files that runs and models store, and their formats."""
