"""One file in segments: cut, process those that are missing, check, and join."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace

import av

from ..devices.choice import start_loading
from ..errors import UsageError
from ..filters.ffmpeg_filter import digest_of_file
from ..graph.filter_graph import build_graph
from ..graph.preroll import UnknownPrerollError, preroll
from ..media.origins import PipeOrigin
from ..media.pipes import is_pipe
from ..media.reading.excerpt import Excerpt
from ..media.writing.containers import Container
from ..media.writing.output_file import check_destination, replacing
from .destination import writing
from .inputs import Inputs
from .job import Job
from .join import FinishedSegment, check_frame_count, join, reordering_in
from .planner import JobPlan, plan_job
from .report import Finished, Stats
from .resume_store import ResumeStore, digest
from .segment_file import header_of
from .span_worker import SpanTask, SpanWork
from .stored_segments import completed, proved, stored_summaries
from .thread_count import spans_at_once, threads_for
from .timeline import CannotCutError, input_changed, plan_segments
from .worker_pool import WorkerPool, other_workers, threads_here
from .workers import check_jobs

_JOINABLE = {"mp4", "mov", "3gp", "matroska", "webm", "mpegts", "nut", "ivf", "flv", "avi"}


def in_segments(job: Job, workers: int, executor: Executor | None) -> Finished | None:
    """None where segments weren't asked for, and wouldn't pay. Raises CannotCutError where the job
    has to run as one piece."""
    check_jobs(workers)
    settings, findings = job.settings, job.findings
    container, (source_path, output) = job.output.container, _paths(job)
    earlier_frames = _preroll(job, container)
    if workers > 1 and executor is None and (obstacle := settings.why_not_for_processes()):
        raise CannotCutError(obstacle)
    is_here = workers == 1 and executor is None
    is_resumable = settings.resume or not is_here
    state = ResumeStore(output, is_resumable)
    overwrite = settings.overwrite or state.owns_output()
    check_destination(output, job.input_files, overwrite)
    if is_here and settings.needs_a_backend:
        start_loading(settings.device)
    with (
        state.claimed(),
        # It decodes only a first frame, which more threads would hold back.
        Inputs(job.input, settings, findings, cancel=job.cancel, decoder_threads=1) as inputs,
        contextlib.ExitStack() as workers_open,
    ):
        if not all(other.is_still for other in inputs.further):
            raise CannotCutError("its further inputs can't be cut at the same places")
        if inputs.settings.excerpt and inputs.settings.excerpt.is_fed_from_there:
            raise CannotCutError("its filters need the frames before the excerpt")
        plan = plan_job(inputs, container)
        pieces = spans_at_once(inputs.source, plan.encoding, settings) if is_here else 1
        if pieces == 1 and not is_resumable:
            return None
        work = SpanWork(
            input=os.path.abspath(source_path),
            container=container,
            settings=settings.for_workers(),
            frames_a_worker=inputs.source.expected_frames or 0,
            imported_code=settings.imported_code(),
            decoder_threads=threads_for(pieces),
        )
        pool = threads_here(job, work, pieces, workers_open) if pieces > 1 else None
        with inputs.source.reopened() as source:
            segments, content = plan_segments(source, settings.segment_seconds, earlier_frames)
        state.begin(_identity(inputs, plan, content), settings.overwrite, findings)
        if (
            is_resumable
            and (longest := max(s.seconds for s in segments)) > 1.5 * settings.segment_seconds
        ):
            findings.note(f"keyframes are far apart: a crash can cost {longest:.0f} s of video")
        input_size, header = (
            os.path.getsize(source_path),
            header_of(plan.encoding, plan.encoding.open()),
        )
        tasks = [
            SpanTask(
                work=replace(work, frames_a_worker=0),
                input_size=input_size,
                segment=segment,
                path=state.path_of(segment),
                is_durable=is_resumable,
            )
            for segment in segments
        ]
        stored = proved(job, tasks, stored_summaries(segments, state, findings), header, inputs)
        pieces = max(min(pieces, len(segments) - len(stored)), 1)
        frames_left = sum(segment.frames for segment in segments if segment not in stored)
        tasks = [
            replace(
                task,
                work=replace(
                    work, frames_a_worker=task.segment.frames if executor else frames_left
                ),
                encoder_threads=threads_for(1 if executor else max(pieces, workers)),
            )
            for task in tasks
        ]
        pool = pool or other_workers(workers, executor, len(segments) - len(stored), workers_open)
        stats = Stats()
        finished = completed(job, tasks, stored, pool, stats, header)
        workers_open.callback(finished.close)
        try:
            ready, delay = _ready_to_join(finished, pool, plan, workers_open)
            with replacing(output, overwrite, state.folder) as temporary:
                with writing(temporary, output, plan.layout, inputs.cancellation) as muxer:
                    delay = muxer.encoder.reorder_depth if delay is None else delay
                    if join(inputs.source, muxer, ready, plan.encoding, delay) != content:
                        raise input_changed(source_path)
                check_frame_count(temporary, stats.frames)
                state.record_output(temporary)
        except CannotCutError:
            state.spend()
            raise
        state.spend()
    if pieces > 1:
        findings.note(f"{pieces} pieces were encoded at once")
    return Finished(
        plan=plan, stats=stats, segments=len(segments), segments_reused=len(stored), pieces=pieces
    )


def _ready_to_join(
    finished: Iterator[FinishedSegment],
    pool: WorkerPool,
    plan: JobPlan,
    workers_open: contextlib.ExitStack,
) -> tuple[Iterable[FinishedSegment], int | None]:
    """The segments and their reordering. That is None where they are joined while later ones are
    still encoded, which takes an encoder that states it beforehand."""
    if pool.are_threads_here and plan.encoding.encoder == "libx264":
        first = next(finished)  # before the output is opened, which would delay the threads
        return itertools.chain([first], finished), None
    with workers_open:
        everything = list(finished)
    return everything, reordering_in(everything)


def _paths(job: Job) -> tuple[str, str]:
    """Of the input and the output."""
    if job.settings.live:
        raise CannotCutError("it is live")
    if job.output.container.is_streamed and job.settings.resume:
        raise UsageError("--resume needs an output file to keep its state beside")
    if (
        isinstance(job.input, PipeOrigin)
        or any(map(is_pipe, job.settings.further_inputs))
        or job.output.container.is_streamed
    ):
        raise CannotCutError("pipes can't be cut")
    if job.input.path is None or job.output.path is None:
        raise CannotCutError("only one file to one file can be cut")
    return job.input.path, job.output.path


def _preroll(job: Job, container: Container) -> int | None:
    """None for a chain that needs no frame but its own."""
    if job.settings.tag_only:
        raise CannotCutError("--tag-only encodes nothing")
    if container.name not in _JOINABLE:
        raise CannotCutError(f"segments can't be joined in {container.name}")
    graph = build_graph(job.settings.operations)
    try:
        return preroll(graph) if graph.holds_frames or graph.calls_python else None
    except UnknownPrerollError as reason:
        raise CannotCutError(reason) from None


def _identity(inputs: Inputs, plan: JobPlan, content: str) -> dict[str, str]:
    """Released versions made the same digests, so add to them only for what those couldn't do."""
    encoding, settings = plan.encoding, inputs.settings
    picture, shown = inputs.streams[0].picture, inputs.source.properties.orientation
    further = map(digest_of_file, settings.further_inputs)
    fingerprints = [operation.fingerprint for operation in settings.operations]
    return {
        "input": digest(
            [
                content,
                str(picture),
                str(picture.aspect),
                shown.display_matrix(),
                *further,
                *filter(None, [settings.excerpt and _spelled(settings.excerpt)]),
                *filter(None, [inputs.source.properties.crop]),
            ]
        ),
        "chain or its kernels": digest([*fingerprints, *plan.revisions]),
        "settings": digest([encoding.container.name, encoding.encoder, encoding.options]),
        "version of av": av.__version__,
    }


def _spelled(excerpt: Excerpt) -> list[object]:
    clock = [] if excerpt.clock_start is None else [excerpt.clock_start]
    return [excerpt.start, excerpt.end, excerpt.is_a_thumbnail, excerpt.is_one_frame, *clock]
