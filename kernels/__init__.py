"""OpenCL C sources, found through importlib.resources."""
