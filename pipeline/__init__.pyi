from .api.batch import BatchItem as BatchItem
from .api.batch import batch as batch
from .api.info import info as info
from .api.stage import Stage as Stage
from .api.transcode import Rendition as Rendition
from .api.transcode import transcode as transcode
from .api.video import Video as Video
from .engine.report import Report as Report
from .errors import Error as Error
from .errors import UsageError as UsageError
from .filters.builtin.crop import Crop as Crop
from .filters.builtin.format import Format as Format
from .filters.builtin.hflip import HFlip as HFlip
from .filters.builtin.kernel import Kernel as Kernel
from .filters.builtin.pad import Pad as Pad
from .filters.builtin.program_opencl import ProgramOpenCL as ProgramOpenCL
from .filters.builtin.python import Apply as Apply
from .filters.builtin.rotate import Rotate as Rotate
from .filters.builtin.scale import Scale as Scale
from .filters.builtin.transpose import Transpose as Transpose
from .filters.builtin.vflip import VFlip as VFlip
from .filters.parser import Chain as Chain
from .graph.surface import Surface as Surface
from .media.info import MediaInfo as MediaInfo
from .plan.bindings import Output as Output
from .plan.operation import Operation as Operation

__version__: str
