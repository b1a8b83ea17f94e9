"""Everything besides its source that decides what a program does on a device."""

import functools
import os
import platform
import shutil
import sys

from .listing import Device

_PROCESSOR_FIELDS = ("model name", "flags", "Features", "CPU implementer", "CPU part")


@functools.cache
def identity_of(device: Device) -> tuple[object, ...]:
    build_settings = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith("POCL_") or name == "PYOPENCL_BUILD_OPTIONS"
        if name != "POCL_CACHE_DIR"
    )
    return (
        device.name,
        device.driver,
        device.handle.platform.version,
        _processor(),
        sys.prefix,  # a runtime from pip lives there
        linker(),
        build_settings,
    )


def linker() -> str | None:
    """PoCL runs it for each new program."""
    return shutil.which("ld")


def _processor() -> str:
    """With its features: a home folder may be shared by machines that have other ones."""
    if sys.platform != "linux":
        return os.environ.get("PROCESSOR_IDENTIFIER", platform.machine())
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            first_core = file.read(4096).partition("\n\n")[0]
    except OSError:
        return platform.machine()
    return "".join(line for line in first_core.splitlines() if line.startswith(_PROCESSOR_FIELDS))
