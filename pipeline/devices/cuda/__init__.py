"""CUDA memory, through the `cuda-bindings` package. It is imported only when a frame needs it."""
