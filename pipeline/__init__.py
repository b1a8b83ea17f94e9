"""Video frames through OpenCL kernels. Only the picture changes."""

import logging
from typing import TYPE_CHECKING

from .errors import Error, UsageError
from .lazy import lazy_exports

if TYPE_CHECKING:
    from .api import transcode
    from .jobs.batch import BatchItem, batch
    from .picture.custom import Kernel, ProgramOpenCL
    from .picture.geometry import Crop, Pad, Scale
    from .picture.operations import Format, HFlip, Rotate, Transpose, VFlip
    from .report import Report
    from .stage import Stage
    from .surface import Surface

__version__ = "0.1.0"
__all__ = [
    "BatchItem",
    "Crop",
    "Error",
    "Format",
    "HFlip",
    "Kernel",
    "Pad",
    "ProgramOpenCL",
    "Report",
    "Rotate",
    "Scale",
    "Stage",
    "Surface",
    "Transpose",
    "UsageError",
    "VFlip",
    "batch",
    "transcode",
]

_HOMES = {
    "api": ["transcode"],
    "jobs.batch": ["BatchItem", "batch"],
    "picture.custom": ["Kernel", "ProgramOpenCL"],
    "picture.geometry": ["Crop", "Pad", "Scale"],
    "picture.operations": ["Format", "HFlip", "Rotate", "Transpose", "VFlip"],
    "report": ["Report"],
    "stage": ["Stage"],
    "surface": ["Surface"],
}

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _HOMES)
