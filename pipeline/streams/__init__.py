"""Reading and writing files: tracks, timing, side data, and PyAV's quirks."""
