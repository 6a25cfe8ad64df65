"""Tasks read a kind of folder; targets know what is predicted."""
