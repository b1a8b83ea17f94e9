"""`transcode`: one file, in segments where that is asked for and possible, else whole."""

import os
import threading
import time
from concurrent.futures import Executor
from typing import Unpack

from ..arguments import PATH, check_kind
from ..devices.choice import start_loading
from ..filters.parser import Chain
from ..findings import Findings
from ..media.origins import PathName
from ..media.pipes import label_of
from ..media.writing.containers import container_for
from .destination import output_file, writing
from .inputs import Inputs
from .job import Job
from .job_plan import plan_job
from .piece_count import may_pay
from .report import Finished, Progress, Report, make_report
from .run import JobRun
from .settings import Options, Settings, check_controls


def transcode(
    src: PathName,
    dst: PathName,
    chain: Chain = "vflip",
    *,
    progress: Progress | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> Report:
    """Writes `src` to `dst` with the chain applied to its picture, and everything else kept.

    `dst` appears only when it is complete. Losses and damage are in the report; failures raise
    `vidkernel.Error`, as does setting `cancel`. `progress` gets the frames done and expected. With
    `resume`, more than one of `jobs`, or an `executor`, the video is processed in segments.
    """
    check_kind(PATH, src=src, dst=dst)
    check_controls(progress, jobs, executor, cancel)
    settings, name = Settings.of(chain, options), os.fspath(src)
    job = Job(
        input=name,
        output=os.fspath(dst),
        settings=settings,
        findings=Findings(file=label_of(name), strict=settings.strict),
        progress=progress,
        cancel=cancel,
    )
    return do_job(job, jobs, executor)


def do_job(job: Job, workers: int = 1, executor: Executor | None = None) -> Report:
    started, finished = time.perf_counter(), None
    settings = job.settings
    is_asked_for = settings.resume or workers != 1 or executor or (settings.pieces or 1) > 1
    if is_asked_for or (settings.pieces is None and may_pay(job)):
        # Imported here, as a plain job shouldn't pay for them at start-up.
        from .cuts import CannotCutError
        from .segmented import in_segments

        try:
            finished = in_segments(job, workers, executor)
        except CannotCutError as reason:
            if is_asked_for:
                job.findings.note(f"the input runs as one piece, and can't be resumed: {reason}")
    finished = finished or _whole(job)
    return make_report(finished, job.findings, job.output, time.perf_counter() - started)


def _whole(job: Job) -> Finished:
    settings = job.settings
    container = container_for(job.output, settings.format)
    if settings.needs_a_backend:
        start_loading(settings.device)
    with (
        output_file(job.output, [job.input, *settings.further_inputs], settings.overwrite) as name,
        Inputs(job.input, settings, job.findings, cancel=job.cancel) as inputs,
    ):
        if settings.tag_only:
            from .retag import copy_packets, plan_retagging

            plan = plan_retagging(inputs, container)
            with writing(name, job.output, plan.layout, inputs.cancellation) as writer:
                return Finished(plan, copy_packets(plan.layout, writer, job.progress))
        plan = plan_job(inputs, container)
        sink = writing(name, job.output, plan.layout, inputs.cancellation)
        return Finished(plan, JobRun(inputs, plan, inputs.best_reading()).into(sink, job.progress))
