"""CUDA memory, through the `cuda-bindings` package. That is imported only when a frame needs it."""
