"""Hashes, verification and previews."""
