"""What a worker does: one segment, through the same transcoder as a whole file."""

import dataclasses
import os
import platform
from dataclasses import dataclass
from pathlib import Path

import av

from ..errors import Error
from ..findings import Findings
from ..media.ffmpeg_log import reason
from ..media.writing.containers import Container
from ..media.writing.output_file import replacing
from .cuts import Segment, digest_of_times
from .job_plan import Conversion
from .run import Progress, open_processor, run
from .segment_file import SegmentWriter
from .settings import Settings


@dataclass(frozen=True)
class SegmentTask:
    input: str
    input_size: int
    container: Container
    settings: Settings
    segment: Segment
    path: Path
    av_version: str = av.__version__


def check_visible(*paths: str | Path) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise Error(
                f"the worker on {platform.node()} can't see {path}; it must share that folder"
            )


def encode_segment(task: SegmentTask, progress: Progress | None = None) -> None:
    check_visible(task.input, task.path.parent)
    if os.path.getsize(task.input) != task.input_size:
        raise Error(f"the worker on {platform.node()} sees a different {task.input}")
    if task.av_version != av.__version__:  # another encoder's segments may not join ours
        raise Error(f"the worker on {platform.node()} needs av {task.av_version}")
    findings, segment = Findings(task.settings.strict, silent=True), task.segment
    with (
        Conversion(task.input, task.container, task.settings, findings) as conversion,
        replacing(str(task.path)) as temporary,
        open(temporary, "wb") as file,
    ):
        processor = open_processor(conversion, segment.frames)
        try:
            sink = SegmentWriter(file, conversion.encoding.open())
            times = run(conversion, processor, sink, progress, segment.window, segment.first_index)
        except av.FFmpegError as error:
            raise Error(f"can't encode {task.path.name}: {reason(error)}") from None
        sink.finish({
            "times_digest": digest_of_times(times),
            "tally": dataclasses.asdict(conversion.tally),
            "losses": findings.losses, "damage": findings.damage,
            "warnings": findings.warnings, "notes": findings.notes,
        })  # fmt: skip
