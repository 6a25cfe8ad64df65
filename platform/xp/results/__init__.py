"""What a run yields: predictions, a predictor, and the comparison of two runs."""
