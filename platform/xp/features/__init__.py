"""Feature sets, and the blocks of columns that they give."""
