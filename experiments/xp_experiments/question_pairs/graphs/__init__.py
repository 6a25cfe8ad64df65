"""Graphs whose nodes are questions and whose edges are pairs."""
