"""One file in segments: cut, process those that are missing, check, and join."""

import contextlib
import os
from concurrent.futures import Executor
from typing import Any

import av

from ..errors import Error, UsageError
from ..findings import Findings
from ..media.pipes import PIPE, is_pipe
from ..media.reading.source import Source
from ..media.writing.containers import Container, container_for
from ..media.writing.output_file import check_destination, replacing
from .cuts import CannotCutError, Segment, plan_segments
from .job_plan import Conversion
from .join import check_frame_count, join
from .report import Report, Tally
from .run import Progress, writing
from .segment_file import read_summary
from .segment_task import SegmentTask, encode_segment
from .settings import Settings
from .state import State, digest
from .workers import run_all

_JOINABLE = {"mp4", "mov", "3gp", "matroska", "webm", "mpegts", "nut", "ivf", "flv", "avi"}


def transcode_in_segments(
    name: str,
    destination: str,
    settings: Settings,
    findings: Findings,
    progress: Progress | None,
    jobs: int,
    executor: Executor | None,
) -> Report:
    """Raises CannotCutError where the job has to run as one piece."""
    container = container_for(destination, settings.format)
    if destination == PIPE and settings.resume:
        raise UsageError("--resume needs an output file to keep its state beside")
    obstacles = {
        "pipes can't be cut": is_pipe(name) or destination == PIPE,
        "--tag-only encodes nothing": settings.tag_only,
        "its further inputs can't be cut at the same places": settings.further_inputs,
        f"segments can't be joined in {container.name}": container.name not in _JOINABLE,
    }
    for obstacle in filter(obstacles.get, obstacles):
        raise CannotCutError(obstacle)
    state = State(destination)
    overwrite = settings.overwrite or state.owns_output()
    check_destination(destination, [name], overwrite)
    with state.claimed():
        with Source(name, Findings(silent=True), settings.raw) as source:
            segments, content = plan_segments(source, settings.segment_seconds)
        with Conversion(name, container, settings, findings) as conversion:
            conversion.source.stop_listening()
            state.begin(_identity(conversion, container, content), settings.overwrite, findings)
            if (longest := max(s.seconds for s in segments)) > 1.5 * settings.segment_seconds:
                findings.note(f"keyframes are far apart: a crash can cost {longest:.0f} s of video")
            summaries = {segment: read_summary(state.path_of(segment)) for segment in segments}
            missing = [segment for segment in segments if summaries[segment] is None]
            if damaged := sum(state.path_of(segment).exists() for segment in missing):
                findings.note(f"{damaged} damaged segment(s) are done again")
            if reused := len(segments) - len(missing):
                findings.note(f"resuming: {reused} of {len(segments)} segments are already done")
            try:
                done = _process(conversion, state, summaries, progress, jobs, executor)
            except CannotCutError:
                state.spend()
                raise
            for summary in done:
                _merge(summary, conversion.tally, findings)
            pieces = [
                (state.path_of(segment), summary["packet_times"])
                for segment, summary in zip(segments, done, strict=True)
            ]
            with replacing(destination, overwrite, state.folder) as temporary:
                with writing(temporary, destination, conversion) as writer:
                    join(conversion.source, writer, pieces, conversion.encoding.tick)
                check_frame_count(temporary, conversion.tally.frames)
                state.record_output(temporary)
            state.spend()
            return conversion.report(destination, len(segments), reused)


def _identity(conversion: Conversion, container: Container, content: str) -> dict[str, str]:
    encoding, settings = conversion.encoding, conversion.settings
    picture, shown = conversion.pictures[0], conversion.source.properties.orientation
    return {
        "input": digest([content, str(picture), str(picture.aspect), shown.display_matrix()]),
        "chain or its kernels": digest(settings.operations),
        "settings": digest([container.name, encoding.encoder, encoding.options]),
        "version of av": av.__version__,
    }


def _process(
    conversion: Conversion,
    state: State,
    summaries: dict[Segment, dict[str, Any] | None],
    progress: Progress | None,
    jobs: int,
    executor: Executor | None,
) -> list[dict[str, Any]]:
    """Every segment's summary, in order, once the missing ones are made."""
    name = os.path.abspath(conversion.source.name)
    tasks = [
        SegmentTask(
            name, os.path.getsize(name), conversion.layout.container, conversion.settings,
            segment, state.path_of(segment),
        )
        for segment, summary in summaries.items()
        if summary is None
    ]  # fmt: skip
    done = {
        segment: _checked(segment, summary) for segment, summary in summaries.items() if summary
    }
    total = sum(segment.frames for segment in summaries)

    def tell(under_way: int = 0, _: int | None = None) -> None:
        if progress:
            progress(sum(segment.frames for segment in done) + under_way, total)

    def encode_here(task: SegmentTask) -> None:
        encode_segment(task, tell)

    tell()
    function = encode_here if jobs == 1 and executor is None else encode_segment
    with contextlib.closing(run_all(function, tasks, jobs, executor)) as outcomes:
        for task, outcome in outcomes:
            if isinstance(outcome, Error):
                raise outcome
            if (summary := read_summary(task.path)) is None:
                raise Error(f"a worker finished {task.path}, but it isn't whole here")
            done[task.segment] = _checked(task.segment, summary)
            tell()
    return [done[segment] for segment in summaries]


def _checked(segment: Segment, summary: dict[str, Any]) -> dict[str, Any]:
    if summary["times_digest"] != segment.times_digest and not summary["damage"]:
        raise CannotCutError("decoding from its keyframes doesn't give the frames that it lists")
    return summary


def _merge(summary: dict[str, Any], tally: Tally, findings: Findings) -> None:
    for key, value in summary["tally"].items():
        setattr(tally, key, value if isinstance(value, str) else getattr(tally, key) + value)
    findings.lose(*summary["losses"])
    findings.damaged(*summary["damage"])
    findings.warn(*summary["warnings"])
    findings.note(*summary["notes"])
