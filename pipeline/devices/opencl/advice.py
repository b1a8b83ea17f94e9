"""What to do, on this system, about a device that fails or is missing."""

import os
import platform
import sys

from . import cache
from .identity import linker
from .listing import Device

_INTEL = "install Intel's CPU runtime: pip install intel-opencl-rt intel-cmplr-lib-rt"


def fix_for(device: Device | None, problem: str = "") -> str:
    if device and device.kind != "cpu":
        return "reinstall or update the device's driver; until then, use --device cpu"
    if cache.folder() is None:
        return "set VIDKERNEL_CACHE to a folder that can be written and has room"
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    has_intels = device is not None and device.is_intels
    if sys.platform == "darwin":
        return "update macOS, which brings its own OpenCL, or use --device numpy"
    if sys.platform == "win32":
        return _INTEL if is_x86 and not has_intels else "install or update your GPU's driver"
    is_alpine = os.path.exists("/etc/alpine-release")
    if device and device.is_pocl and "target CPU" not in problem and not linker():
        command = "apk add build-base" if is_alpine else "sudo apt install build-essential"
        return f"install a linker: {command}"
    if is_alpine:
        return "install the system's PoCL: apk add pocl"
    if is_x86 and not has_intels:
        return _INTEL
    return "install the system's PoCL: sudo apt install pocl-opencl-icd"
