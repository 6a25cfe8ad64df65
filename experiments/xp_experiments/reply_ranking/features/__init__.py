"""Feature sets that compare a reply with its context."""
