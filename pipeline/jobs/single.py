"""One file: in segments where that is asked for and possible, else whole."""

import os
from concurrent.futures import Executor
from typing import Unpack

from ..filters.parser import Chain
from ..findings import Findings
from .report import Report
from .run import Progress, transcode_whole
from .settings import Options, PathName, Settings


def transcode_file(
    name: str,
    destination: str,
    settings: Settings,
    progress: Progress | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    silent: bool = False,
) -> Report:
    findings = Findings(settings.strict, silent)
    if settings.resume or jobs != 1 or executor:
        # Imported here, as a plain job shouldn't pay for them at start-up.
        from .cuts import CannotCutError
        from .segmented import transcode_in_segments
        from .workers import check_jobs

        check_jobs(jobs)
        try:
            return transcode_in_segments(
                name, destination, settings, findings, progress, jobs, executor
            )
        except CannotCutError as reason:
            findings.note(f"the input runs as one piece, and can't be resumed: {reason}")
    return transcode_whole(name, destination, settings, progress, findings)


def transcode(
    src: PathName,
    dst: PathName,
    chain: Chain = "vflip",
    *,
    progress: Progress | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Report:
    """Writes `src` to `dst` with the chain applied to its picture, and everything else kept.

    `dst` appears only when it is complete. Losses and damage are in the report; failures raise
    `vidkernel.Error`. `progress` gets the frames done and expected. With `resume`, more than one
    of `jobs`, or an `executor`, the video is processed in segments.
    """
    settings = Settings.of(chain, options)
    return transcode_file(os.fspath(src), os.fspath(dst), settings, progress, jobs, executor)
