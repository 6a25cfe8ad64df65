"""How an embedding model scores facts and computes their loss."""
