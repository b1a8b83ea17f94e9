"""Devices, programs and launches. The only package that imports pyopencl."""

from .intel_wheel import connect_intel_runtime
from .start_up import prepare_environment

prepare_environment()
UNLISTED_PLATFORMS = connect_intel_runtime()
