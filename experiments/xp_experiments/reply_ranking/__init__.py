"""Orders the candidate replies to three lines of Russian dialogue."""
