"""Feature sets that describe a pair of questions, whichever of the two comes first."""
