"""Devices, programs and launches. The only package that imports pyopencl."""

from .intel_wheel import connect_intel_runtime

UNLISTED_PLATFORMS = connect_intel_runtime()
