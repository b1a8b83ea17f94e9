"""What runs a plan: an OpenCL device, or NumPy."""
