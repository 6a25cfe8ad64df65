"""What a model remembers of its training rows, and how later rows are held against that."""
