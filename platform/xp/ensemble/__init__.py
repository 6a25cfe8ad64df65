"""Blenders, and the cross-fitting that scores them."""
