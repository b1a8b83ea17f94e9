"""Has a job's missing segments made, and checks and adds up what each says of itself."""

import contextlib
import threading
from collections.abc import Generator, Sequence
from typing import Any, TypeAlias

from ..errors import Error
from ..findings import Findings
from ..plan.callbacks import raised_by, where_raised
from .cuts import CannotCutError, Segment
from .hands import Hands
from .job import Job
from .join import FinishedSegment
from .report import Tally
from .segment_file import read_summary
from .segment_task import SegmentTask
from .state import State
from .workers import run_all

Summary: TypeAlias = dict[str, Any]


def stored_summaries(
    segments: Sequence[Segment], state: State, findings: Findings
) -> dict[Segment, Summary]:
    found = {segment: read_summary(state.path_of(segment)) for segment in segments}
    stored = {segment: summary for segment, summary in found.items() if summary}
    if damaged := sum(state.path_of(segment).exists() for segment in found.keys() - stored.keys()):
        findings.note(f"{damaged} damaged segment(s) are done again")
    if stored:
        findings.note(f"resuming: {len(stored)} of {len(segments)} segments are already done")
    return stored


def completed(
    job: Job,
    tasks: Sequence[SegmentTask],
    stored: dict[Segment, Summary],
    hands: Hands,
    tally: Tally,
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
    if hands.encoders:
        hands.encoders.progress = tell
    outcomes = run_all(hands.function, missing, hands.workers, hands.executor, job.cancel)

    def wait_for_one() -> None:
        task, outcome = next(outcomes)
        done[task.segment] = _summary_of(task, outcome)
        with raised_by("the progress function"):  # or the output would get the blame
            tell(task.segment, task.segment.frames)

    with contextlib.closing(outcomes):
        if missing:
            wait_for_one()  # which starts the work, so that it goes on while stored ones are joined
        for due in tasks:
            while due.segment not in done:
                wait_for_one()
            summary = done.pop(due.segment)
            _merge(summary, tally, job.findings)
            yield FinishedSegment(due.path, summary["packet_times"], is_kept=due.is_durable)


def _summary_of(task: SegmentTask, outcome: Error | None) -> Summary:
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


def _merge(summary: Summary, tally: Tally, findings: Findings) -> None:
    for key, value in summary["tally"].items():
        setattr(tally, key, value if isinstance(value, str) else getattr(tally, key) + value)
    findings.lose(*summary["losses"])
    findings.damaged(*summary["damage"])
    findings.warn(*summary["warnings"])
    findings.note(*summary["notes"])
