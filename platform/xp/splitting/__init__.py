"""Chooses folds that stand to their training rows as the test rows stand to all of them."""
