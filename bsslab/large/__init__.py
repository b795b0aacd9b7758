"""Separation by blocks, for data that is too large to copy or to hold."""
