"""Normalised text, its words and n-grams, and what is known of the language."""
