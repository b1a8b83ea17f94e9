"""Intel's CPU runtime from its wheels, which register it with no OpenCL loader."""

import ctypes
import os
import sys
from pathlib import Path


def connect_intel_runtime() -> list[int]:
    """Names the runtime to the loader, so it must run before pyopencl is imported. Returns the
    addresses of any platforms that the loader may leave out even so."""
    if sys.platform == "win32":
        library = Path(sys.prefix, "Library", "bin", "intelocl64.dll")
    else:
        library = Path(sys.prefix, "lib", "libintelocl.so")
    if not library.exists():
        return []
    named = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(
        dict.fromkeys(filter(None, [*named, str(library)]))
    )
    # Windows' loader ignores that variable in an administrator's process.
    return _platforms_of(library) if sys.platform == "win32" else []


def _platforms_of(library: Path) -> list[int]:
    """A platform carries its own table of functions, so it works without being listed."""
    try:
        runtime = ctypes.CDLL(str(library))
    except OSError:  # a broken runtime mustn't hide the others
        return []
    platform = ctypes.c_void_p()
    runtime.clGetPlatformIDs(1, ctypes.byref(platform), None)
    return [platform.value] if platform.value else []
