"""Video frames through OpenCL kernels. Only the picture changes."""

import logging
from typing import TYPE_CHECKING

from .errors import Error, UsageError
from .lazy import lazy_exports

if TYPE_CHECKING:
    from .api.batch import BatchItem, batch
    from .api.stage import Stage
    from .api.transcode import transcode
    from .api.video import Video
    from .engine.report import Report
    from .filters.builtin.crop import Crop
    from .filters.builtin.format import Format
    from .filters.builtin.hflip import HFlip
    from .filters.builtin.kernel import Kernel
    from .filters.builtin.pad import Pad
    from .filters.builtin.program_opencl import ProgramOpenCL
    from .filters.builtin.python import Apply
    from .filters.builtin.rotate import Rotate
    from .filters.builtin.scale import Scale
    from .filters.builtin.transpose import Transpose
    from .filters.builtin.vflip import VFlip
    from .filters.parser import Chain
    from .graph.surface import Surface
    from .plan.bindings import Output
    from .plan.operation import Operation

__version__ = "0.1.0"
__all__ = [
    "Apply",
    "BatchItem",
    "Chain",
    "Crop",
    "Error",
    "Format",
    "HFlip",
    "Kernel",
    "Operation",
    "Output",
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
    "Video",
    "batch",
    "transcode",
]

_HOMES = {
    ".filters.builtin.crop": ["Crop"],
    ".filters.builtin.format": ["Format"],
    ".filters.builtin.hflip": ["HFlip"],
    ".filters.builtin.kernel": ["Kernel"],
    ".filters.builtin.pad": ["Pad"],
    ".filters.builtin.program_opencl": ["ProgramOpenCL"],
    ".filters.builtin.python": ["Apply"],
    ".filters.builtin.rotate": ["Rotate"],
    ".filters.builtin.scale": ["Scale"],
    ".filters.builtin.transpose": ["Transpose"],
    ".filters.builtin.vflip": ["VFlip"],
    ".filters.parser": ["Chain"],
    ".graph.surface": ["Surface"],
    ".api.batch": ["BatchItem", "batch"],
    ".engine.report": ["Report"],
    ".api.transcode": ["transcode"],
    ".plan.bindings": ["Output"],
    ".plan.operation": ["Operation"],
    ".api.stage": ["Stage"],
    ".api.video": ["Video"],
}

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _HOMES)
