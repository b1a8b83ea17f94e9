"""What a worker does: one segment, through the same run as a whole file."""

import contextlib
import dataclasses
import os
import platform
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import av

from ..errors import Error
from ..findings import Findings
from ..media.reading.hwaccel import Reading
from ..media.writing.containers import Container
from ..media.writing.output_file import replacing, write_errors
from .garbage import free_finished_jobs
from .inputs import Inputs
from .planner import JobPlan, plan_job
from .render import SpanRenderer
from .segment_file import SegmentWriter
from .settings import Settings
from .timeline import Segment, digest_of_times, input_changed


@dataclass(frozen=True, kw_only=True)
class SpanWork:
    """What is known before the input is cut."""

    input: str
    container: Container
    settings: Settings
    frames_a_worker: int  # over which starting a hardware decoder is repaid
    imported_code: str
    decoder_threads: int = 0


@dataclass(frozen=True, kw_only=True)
class SpanTask:
    work: SpanWork
    input_size: int
    segment: Segment
    path: Path
    encoder_threads: int = 0
    is_durable: bool = True  # it has to outlast a power cut
    av_version: str = av.__version__


def check_visible(*paths: str | Path) -> None:
    for path in paths:
        if not os.path.exists(path):
            raise Error(
                f"the worker on {platform.node()} can't see {path}; it must share that folder"
            )


def render_span(task: SpanTask, cancel: threading.Event | None = None) -> None:
    """For a worker in another process, which can't know if it will get more of the job."""
    check_visible(task.work.input, task.path.parent)
    if os.path.getsize(task.work.input) != task.input_size:
        raise Error(f"the worker on {platform.node()} sees a different {task.work.input}")
    if task.av_version != av.__version__:  # another encoder's segments may not join ours
        raise Error(f"the worker on {platform.node()} needs av {task.av_version}")
    with contextlib.closing(SpanWorker()) as encoders:
        encoders.encode(task, cancel)


class _OpenJob(NamedTuple):
    inputs: Inputs
    plan: JobPlan
    reading: Reading


def _open_job(work: SpanWork, cancel: threading.Event | None) -> _OpenJob:
    findings = Findings(strict=work.settings.strict, silent=True)
    settings = replace(work.settings, audio=None)
    with contextlib.ExitStack() as undo:
        origin, threads = settings.origin_of(work.input), work.decoder_threads
        inputs = undo.enter_context(
            Inputs(origin, settings, findings, cancel=cancel, decoder_threads=threads)
        )
        plan = plan_job(inputs, work.container, probes_muxer=False)
        bench = _OpenJob(inputs, plan, inputs.best_reading(work.frames_a_worker))
        SpanRenderer(*bench)  # which builds the kernels
        undo.pop_all()
    return bench


class SpanWorker:
    """Keeps each thread's decoder and device open from one of a job's segments to the next."""

    def __init__(self, are_many: bool = False) -> None:
        self.progress: Callable[[Segment, int], None] | None = None
        self._are_many = are_many
        self._unused: list[_OpenJob] = []
        self._idle: list[_OpenJob] = []

    def get_ready(self, work: SpanWork, cancel: threading.Event | None) -> None:
        """For one more thread, while the input is being cut. A GPU takes a second to start."""
        with contextlib.suppress(Error):  # which its first segment will meet again
            self._unused.append(_open_job(work, cancel))

    def encode(self, task: SpanTask, cancel: threading.Event | None = None) -> None:
        bench = self._open_job_for(task) or _open_job(task.work, cancel)
        bench.inputs.cancellation.follow(cancel)
        try:
            self._encode(task, bench)
        except BaseException:
            bench.inputs.close()
            raise
        if bench.inputs.findings.damage:  # which would be taken for the next segment's
            bench.inputs.close()
        else:
            self._idle.append(bench)

    def first_frames(self, task: SpanTask, cancel: threading.Event | None) -> list[int]:
        """The checksums that the segment would get if it were made now."""
        bench = self._open_job_for(task) or _open_job(task.work, cancel)
        self._idle.append(bench)
        return SpanRenderer(*bench, task.segment.part).first_frames_alone()

    def close(self) -> None:
        for benches in (self._unused, self._idle):
            while benches:
                benches.pop().inputs.close()
        free_finished_jobs()

    def _open_job_for(self, task: SpanTask) -> _OpenJob | None:
        # The file's start, and a further input's, are found only by opening it.
        is_first = task.segment.part.feed.start is None
        can_seek = not (is_first or task.work.settings.further_inputs)
        for benches in (self._idle, self._unused) if can_seek else (self._unused,):
            with contextlib.suppress(IndexError):
                return benches.pop()
        with contextlib.suppress(IndexError):
            self._idle.pop().inputs.close()
        return None

    def _encode(self, task: SpanTask, bench: _OpenJob) -> None:
        findings, segment, tell = bench.inputs.findings, task.segment, self.progress
        with replacing(str(task.path), is_durable=task.is_durable) as temporary:
            run = SpanRenderer(*bench, segment.part, takes_checksums=True)
            writer = SegmentWriter(
                temporary, bench.plan.encoding._replace(threads=task.encoder_threads)
            )
            into = run.alone_into if self._are_many else run.into
            stats = into(
                writer.opened(task.path), (lambda done, _: tell(segment, done)) if tell else None
            )
            times_digest = digest_of_times(run.times)
            # With other times and no damage, the job starts again as one piece.
            is_kept = times_digest == segment.times_digest or findings.damage
            if is_kept and run.content_sum != segment.content_sum:
                raise input_changed(task.work.input)
            summary = {
                "times_digest": times_digest,
                "first_frames": run.first_frames,
                "imported_code": task.work.imported_code,
                "header": writer.header,
                "tally": dataclasses.asdict(stats),
                "losses": findings.losses,
                "damage": findings.damage,
                "warnings": findings.warnings,
                "notes": findings.notes,
            }
            with write_errors(str(task.path)):
                writer.finish(summary)


_this_workers = SpanWorker()


def render_span_of_one_job(task: SpanTask, cancel: threading.Event | None = None) -> None:
    """For a process that is started for one job, and ends with it."""
    _this_workers.encode(task, cancel)
