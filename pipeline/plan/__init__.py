"""Merges device filters into passes."""
