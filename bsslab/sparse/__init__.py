"""Sparse separation methods, one per file. Each is a pure `init` and `step`."""
