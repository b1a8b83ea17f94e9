"""Reading and writing with PyAV, and its quirks."""
