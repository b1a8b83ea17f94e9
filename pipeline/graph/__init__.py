"""Frames, the nodes that they go through, and the driver that runs a chain."""
