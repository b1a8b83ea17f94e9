"""Files in and out: whole, in segments, and in batches."""
