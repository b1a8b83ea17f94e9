"""Work in pieces: segments, resuming, batches and workers."""
