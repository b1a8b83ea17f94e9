"""Devices, programs and launches. The only package that imports pyopencl."""

import os
import sys
from pathlib import Path

# The wheel of Intel's runtime registers a placeholder path, so the loader has to be told the
# real one, before pyopencl loads it.
_INTEL_RUNTIME = Path(sys.prefix, "lib", "libintelocl.so")
if _INTEL_RUNTIME.exists():
    _named = os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep)
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(
        dict.fromkeys(filter(None, [*_named, str(_INTEL_RUNTIME)]))
    )
