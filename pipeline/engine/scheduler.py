"""Runs a job: in several spans where that is asked for or pays, and else as one."""

import os
import time
from concurrent.futures import Executor

from ..errors import Error
from ..media.writing.layout import Layout
from ..media.writing.output_file import Replacements, write_errors
from ..media.writing.sink import Sink
from .inputs import Inputs
from .job import Job
from .planner import JobPlan, plan_job
from .render import SpanRenderer
from .report import Finished, Progress, Report, Stats, make_report
from .thread_count import may_pay
from .timeline import CannotCutError, Span


def run_job(job: Job, processes: int = 1, executor: Executor | None = None) -> list[Report]:
    """A report for each output."""
    started, finished, settings = time.perf_counter(), None, job.settings
    is_asked_for = settings.resume or processes != 1 or executor or (settings.pieces or 1) > 1
    if is_asked_for or (settings.pieces is None and may_pay(job)):
        from .segmented import in_segments  # a plain job shouldn't pay for it at start-up

        try:
            finished = in_segments(job, processes, executor)
        except CannotCutError as reason:
            if is_asked_for:
                job.findings.note(f"the input runs as one piece, and can't be resumed: {reason}")
    finished = finished or _as_one_span(job, Span(is_copied=settings.tag_only))
    for path in (each.destination.path for each in job.outputs if settings.keep_mtime):
        with write_errors(str(path)):
            given = os.stat(job.input.files[0])
            os.utime(str(path), ns=(given.st_atime_ns, given.st_mtime_ns))
    return _reports(job, finished, started)


def plan_only(job: Job) -> list[Report]:
    """The reports as far as they can be foreseen. Nothing is written."""
    started = time.perf_counter()
    _check_outputs(job)
    with job.open_inputs() as inputs:
        plan = _plan(job, inputs)
        stats = [Stats()]
        if not job.settings.tag_only:
            stats = SpanRenderer(inputs, plan, inputs.best_reading(), Span()).finished(0, 0, None)
        return _reports(job, list(map(Finished, plan.outputs, stats)), started)


def first_frames_of(job: Job) -> list[int]:
    """The first output's checksums, as the job would make them now. Nothing is written."""
    with job.open_inputs() as inputs:
        plan = plan_job(inputs, job.containers, job.own_findings, has_all_tracks=False)
        renderer = SpanRenderer(inputs, plan, inputs.best_reading(frames=1), Span())
        return renderer.first_frames_alone()[0]


def _as_one_span(job: Job, span: Span) -> list[Finished]:
    """It is written straight into the outputs, with the other tracks."""
    destinations = [output.destination for output in job.outputs]
    _check_outputs(job)
    with Replacements(job.settings.overwrite) as files:
        for destination in destinations:
            destination.reserve(files)
        with job.open_inputs() as inputs:
            plan = _plan(job, inputs)
            sinks = [
                destination.open(own.layout, inputs.cancellation)
                for destination, own in zip(destinations, plan.outputs, strict=True)
            ]
            if span.is_copied:
                with sinks[0] as sink:
                    stats = [_copy_packets(plan.outputs[0].layout, sink, job.progress)]
            else:
                reading, takes_checksums = inputs.best_reading(), job.first_frames is not None
                renderer = SpanRenderer(
                    inputs, plan, reading, span, destinations[0], takes_checksums
                )
                stats = renderer.on_threads(sinks, job.progress)
                if job.first_frames is not None:
                    job.first_frames.extend(renderer.first_frames[0])
    return list(map(Finished, plan.outputs, stats))


def _check_outputs(job: Job) -> None:
    job.start_loading()
    for output in job.outputs:
        output.destination.check(job.input_files, job.settings.overwrite)


def _plan(job: Job, inputs: Inputs) -> JobPlan:
    # A thumbnail is meant to have nothing but the picture.
    is_cut = job.settings.excerpt or job.settings.output_excerpt
    is_a_thumbnail = job.outputs[0].destination.holds_one_frame and is_cut
    return plan_job(inputs, job.containers, job.own_findings, has_all_tracks=not is_a_thumbnail)


def _copy_packets(layout: Layout, sink: Sink, progress: Progress | None) -> Stats:
    source, stats = layout.source, Stats()
    expected = source.expected_frames
    for packet in source.packets():
        if packet.stream_index == source.video.index:
            stats.frames += not packet.is_discard
            can_hide = layout.container.is_quicktime and (packet.pts or 0) < 0
            if packet.is_discard and not can_hide:
                raise Error("--tag-only would show frames that the input's edit list hides")
            if progress:
                progress(stats.frames, expected)
        sink.carry(packet)
    return stats


def _reports(job: Job, finished: list[Finished], started: float) -> list[Report]:
    seconds = time.perf_counter() - started
    return [
        make_report(own, output.destination.name, seconds)
        for own, output in zip(finished, job.outputs, strict=True)
    ]
