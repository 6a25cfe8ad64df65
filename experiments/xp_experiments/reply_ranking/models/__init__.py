"""The boosters and the network."""
