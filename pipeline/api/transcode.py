"""`transcode`: one file, in segments where that is asked for and possible, else whole."""

import os
import threading
import time
from concurrent.futures import Executor
from typing import Unpack

from ..devices.choice import start_loading
from ..engine.destination import Writable
from ..engine.inputs import Inputs
from ..engine.job import Job
from ..engine.planner import plan_job
from ..engine.render import SpanRenderer
from ..engine.report import Finished, Progress, Report, make_report
from ..engine.settings import Options, Settings, check_controls
from ..engine.thread_count import may_pay
from ..filters.parser import Chain
from ..media.origins import Readable
from ..media.writing.output_file import write_errors


def transcode(
    src: Readable,
    dst: Writable,
    chain: Chain = (),
    *,
    progress: Progress | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> Report:
    """Writes `src` to `dst` with the chain applied to its picture, and everything else kept.

    Each is a path or a binary file object, and `src` may be bytes. Unless the job is `live`,
    `dst` appears only when it is complete. Losses and damage are in the report; failures raise
    `vidkernel.Error`, as does setting `cancel`. `progress` gets the frames done and expected. With
    `resume`, more than one of `jobs`, or an `executor`, the video is processed in segments.
    """
    check_controls(progress, jobs, executor, cancel)
    job = Job.of(src, dst, Settings.of(chain, options), progress=progress, cancel=cancel)
    return do_job(job, jobs, executor)


def do_job(job: Job, workers: int = 1, executor: Executor | None = None) -> Report:
    started, finished = time.perf_counter(), None
    settings = job.settings
    is_asked_for = settings.resume or workers != 1 or executor or (settings.pieces or 1) > 1
    if is_asked_for or (settings.pieces is None and may_pay(job)):
        # Imported here, as a plain job shouldn't pay for them at start-up.
        from ..engine.segmented import in_segments
        from ..engine.timeline import CannotCutError

        try:
            finished = in_segments(job, workers, executor)
        except CannotCutError as reason:
            if is_asked_for:
                job.findings.note(f"the input runs as one piece, and can't be resumed: {reason}")
    finished = finished or _whole(job)
    if settings.keep_mtime and job.output.path:
        with write_errors(job.output.path):
            given = os.stat(job.input.files[0])
            os.utime(job.output.path, ns=(given.st_atime_ns, given.st_mtime_ns))
    return make_report(finished, job.findings, job.output.name, time.perf_counter() - started)


def _whole(job: Job) -> Finished:
    settings, output = job.settings, job.output
    if settings.needs_a_backend:
        start_loading(settings.device)
    with (
        output.claimed(job.input_files, settings.overwrite) as open_sink,
        Inputs(job.input, settings, job.findings, cancel=job.cancel) as inputs,
    ):
        if settings.tag_only:
            from ..engine.tag_only import copy_packets, plan_retagging

            plan = plan_retagging(inputs, output.container)
            with open_sink(plan.layout, inputs.cancellation) as sink:
                return Finished(plan, copy_packets(plan.layout, sink, job.progress))
        # A thumbnail is meant to have nothing but the picture.
        plan = plan_job(
            inputs,
            output.container,
            probes_muxer=not (
                output.holds_one_frame and (settings.excerpt or settings.output_excerpt)
            ),
        )
        wants_checksums = job.first_frames is not None
        run = SpanRenderer(inputs, plan, inputs.best_reading(), None, output, wants_checksums)
        stats = run.into(open_sink(plan.layout, inputs.cancellation), job.progress)
        if job.first_frames is not None:
            job.first_frames.extend(run.first_frames)
        return Finished(plan, stats)


def first_frames_of(job: Job) -> list[int]:
    """Their checksums, as the job would make them now. Nothing is written."""
    with Inputs(job.input, job.settings, job.findings, cancel=job.cancel) as inputs:
        plan = plan_job(inputs, job.output.container, probes_muxer=False)
        return SpanRenderer(inputs, plan, inputs.best_reading(frames=1)).first_frames_alone()
