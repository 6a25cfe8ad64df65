"""Sees what code takes from outside its arguments: files, folders and environment variables."""
