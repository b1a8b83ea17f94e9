"""Pictures, operations and plans. Imports neither av nor pyopencl."""
