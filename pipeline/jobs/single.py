"""One file: in segments where that is asked for and possible, else whole."""

from concurrent.futures import Executor

from ..report import Findings, Report
from ..settings import Settings
from ..transcoder import Progress, transcode_whole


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
