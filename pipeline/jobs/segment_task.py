"""What a worker does: one segment, through the same run as a whole file."""

import dataclasses
import gc
import os
import platform
import threading
from dataclasses import dataclass
from pathlib import Path

import av

from ..errors import Error
from ..findings import Findings
from ..media.writing.containers import Container
from ..media.writing.output_file import replacing, write_errors
from .cuts import Segment, digest_of_times, input_changed
from .inputs import Inputs
from .job_plan import plan_job
from .report import Progress
from .run import JobRun
from .segment_file import SegmentWriter
from .settings import Settings


@dataclass(frozen=True, kw_only=True)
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


def encode_segment(
    task: SegmentTask, cancel: threading.Event | None = None, progress: Progress | None = None
) -> None:
    check_visible(task.input, task.path.parent)
    if os.path.getsize(task.input) != task.input_size:
        raise Error(f"the worker on {platform.node()} sees a different {task.input}")
    if task.av_version != av.__version__:  # another encoder's segments may not join ours
        raise Error(f"the worker on {platform.node()} needs av {task.av_version}")
    try:
        _encode(task, cancel, progress)
    finally:
        gc.collect()  # PyAV's objects refer to each other, and hold megabytes that Python can't see


def _encode(task: SegmentTask, cancel: threading.Event | None, progress: Progress | None) -> None:
    findings, segment = Findings(strict=task.settings.strict, silent=True), task.segment
    with (
        Inputs(task.input, task.settings, findings, cancel=cancel) as inputs,
        replacing(str(task.path)) as temporary,
    ):
        plan = plan_job(inputs, task.container)
        run = JobRun(inputs, plan, segment.part)
        writer = SegmentWriter(temporary, plan.encoding)
        tally = run.into(writer.opened(task.path), progress)
        times_digest = digest_of_times(run.times)
        # With other times and no damage, the job starts again as one piece.
        is_kept = times_digest == segment.times_digest or findings.damage
        if is_kept and run.content_sum != segment.content_sum:
            raise input_changed(task.input)
        summary = {
            "times_digest": times_digest,
            "tally": dataclasses.asdict(tally),
            "losses": findings.losses,
            "damage": findings.damage,
            "warnings": findings.warnings,
            "notes": findings.notes,
        }
        with write_errors(str(task.path)):
            writer.finish(summary)
