"""Kernels that `kernel=NAME` finds by name."""
