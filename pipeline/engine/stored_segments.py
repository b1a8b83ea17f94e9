"""Has a job's missing segments made, and checks and adds up what each says of itself."""

import contextlib
import threading
from collections.abc import Generator, Sequence
from typing import Any, TypeAlias

from ..errors import Error
from ..findings import Findings
from ..plan.callbacks import raised_by, where_raised
from .inputs import Inputs
from .job import Job
from .join import FinishedSegment
from .report import Stats
from .resume_store import ResumeStore
from .segment_file import read_summary
from .span_worker import SpanTask, SpanWorker
from .timeline import CannotCutError, Segment
from .worker_pool import WorkerPool
from .workers import run_all

Summary: TypeAlias = dict[str, Any]


def stored_summaries(
    segments: Sequence[Segment], state: ResumeStore, findings: Findings
) -> dict[Segment, Summary]:
    found = {segment: read_summary(state.path_of(segment)) for segment in segments}
    stored = {segment: summary for segment, summary in found.items() if summary}
    if damaged := sum(state.path_of(segment).exists() for segment in found.keys() - stored.keys()):
        findings.note(f"{damaged} damaged segment(s) are done again")
    return stored


def proved(
    job: Job,
    tasks: Sequence[SpanTask],
    stored: dict[Segment, Summary],
    header: str,
    inputs: Inputs,
) -> dict[Segment, Summary]:
    """The stored segments that can be used. No fingerprint covers all that a chain may read, such
    as a kernel's headers or a model's weights, so each one's first frames are made again."""
    # Older segments have no checksums. Their kernels' `time` didn't count from the file's start.
    has_kernels = not all(each.is_built_in for each in inputs.graph.on_device)
    needs_checksums = bool(has_kernels and inputs.streams[0].clock.origin) or any(
        each.may_read_other_files for each in job.settings.operations
    )
    usable = {
        segment: summary
        for segment, summary in stored.items()
        if summary.get("header", header) == header
        if "first_frames" in summary or not needs_checksums
    }
    with contextlib.closing(SpanWorker()) as encoders:
        code = tasks[0].work.imported_code
        has_changed = any(
            summary.get("imported_code", code) != code for summary in usable.values()
        ) or any(
            encoders.first_frames(task, job.cancel) != due
            for task in tasks
            if (due := usable.get(task.segment, {}).get("first_frames"))
        )
    if has_changed:
        news = "the chain has other code, or gives other frames than in the unfinished run"
        if not job.settings.overwrite:
            raise Error(f"{news}; use -y to discard its work and start again")
        job.findings.warn(f"{news}, so it starts again")
        usable = {}
    elif count := len(stored) - len(usable):
        job.findings.note(
            f"{count} segment(s) can't be shown to match the others, and are done again"
        )
    for task in tasks:
        if task.segment in stored and task.segment not in usable:
            task.path.unlink(missing_ok=True)
    if usable:
        job.findings.note(f"resuming: {len(usable)} of {len(tasks)} segments are already done")
    return usable


def completed(
    job: Job,
    tasks: Sequence[SpanTask],
    stored: dict[Segment, Summary],
    pool: WorkerPool,
    stats: Stats,
    header: str,
) -> Generator[FinishedSegment, None, None]:
    """Every segment in order, each as soon as it is there. Closing it stops the work."""
    done = {segment: _checked(segment, summary) for segment, summary in stored.items()}
    total = sum(task.segment.frames for task in tasks)
    missing = [task for task in tasks if task.segment not in done]
    counts = {
        task.segment.first_index: task.segment.frames if task.segment in done else 0
        for task in tasks
    }
    caller = threading.get_ident()

    def tell(segment: Segment | None = None, frames: int = 0) -> None:
        if segment:
            # Its last frame counts only once it is stored, which a failure could still prevent.
            most = segment.frames if segment in done else segment.frames - 1
            counts[segment.first_index] = min(frames, most)
        if job.progress and threading.get_ident() == caller:
            job.progress(sum(counts.values()), total)

    tell()
    if pool.encoders:
        pool.encoders.progress = tell
    outcomes = run_all(pool.function, missing, pool.workers, pool.executor, job.cancel)

    def wait_for_one() -> None:
        task, outcome = next(outcomes)
        done[task.segment] = _summary_of(task, outcome)
        if done[task.segment]["header"] != header:
            raise Error(
                "a worker's encoder writes another header than this machine's, as with other "
                "hardware or drivers, so their segments can't share one track"
            )
        with raised_by("the progress function"):  # or the output would get the blame
            tell(task.segment, task.segment.frames)

    with contextlib.closing(outcomes):
        if missing:
            wait_for_one()  # which starts the work, so that it goes on while stored ones are joined
        for due in tasks:
            while due.segment not in done:
                wait_for_one()
            summary = done.pop(due.segment)
            _merge(summary, stats, job.findings)
            if job.first_frames is not None and due is tasks[0]:
                job.first_frames.extend(summary.get("first_frames", ()))
            yield FinishedSegment(due.path, summary["packet_times"], is_kept=due.is_durable)


def _summary_of(task: SpanTask, outcome: Error | None) -> Summary:
    if outcome is not None:
        cause = outcome.__cause__
        raise cause if cause and where_raised(cause) else outcome
    if (summary := read_summary(task.path)) is None:
        raise Error(f"a worker finished {task.path}, but it isn't whole here")
    return _checked(task.segment, summary)


def _checked(segment: Segment, summary: Summary) -> Summary:
    if summary["times_digest"] != segment.times_digest and not summary["damage"]:
        raise CannotCutError("decoding from its keyframes doesn't give the frames that it lists")
    return summary


def _merge(summary: Summary, stats: Stats, findings: Findings) -> None:
    for key, value in summary["tally"].items():
        setattr(stats, key, value if isinstance(value, str) else getattr(stats, key) + value)
    findings.lose(*summary["losses"])
    findings.damaged(*summary["damage"])
    findings.warn(*summary["warnings"])
    findings.note(*summary["notes"])
