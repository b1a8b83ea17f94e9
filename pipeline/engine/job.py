"""What a job is asked to do, and whom it tells."""

import threading
from dataclasses import replace
from typing import NamedTuple

from ..errors import UsageError
from ..findings import Findings
from ..media.origins import Origin, Readable
from ..media.sequences import SequenceOrigin
from .destination import Destination, Writable, destination_of
from .report import Progress
from .settings import Settings


class Job(NamedTuple):
    input: Origin
    output: Destination
    settings: Settings
    findings: Findings
    progress: Progress | None = None
    cancel: threading.Event | None = None
    first_frames: list[int] | None = None  # to be filled with their checksums

    @classmethod
    def of(
        cls,
        src: Readable,
        dst: Writable,
        settings: Settings,
        *,
        is_silent: bool = False,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
    ) -> "Job":
        origin = settings.origin_of(src)
        if origin.is_live:
            settings = replace(settings, live=True)
        output = destination_of(dst, settings)
        if settings.keep_mtime and not (
            (origin.path or isinstance(origin, SequenceOrigin)) and output.path
        ):
            raise UsageError("--keep-mtime needs a file as the input, and one as the output")
        if output.holds_one_frame and (thumbnail := settings.thumbnail):
            settings = replace(settings, excerpt=thumbnail)
        findings = Findings(file=origin.name, strict=settings.strict, silent=is_silent)
        return cls(
            input=origin,
            output=output,
            settings=settings,
            findings=findings,
            progress=progress,
            cancel=cancel,
        )

    @property
    def input_files(self) -> list[str | int]:
        return [*self.input.files, *self.settings.files_read()]

    def kept_when_stopped(self) -> "Job":
        """A source without end can be ended only by stopping, and may never send the same again."""
        is_a_recording = self.input.may_be_endless and self.output.keeps_a_recording
        return self._replace(settings=replace(self.settings, is_kept_when_stopped=is_a_recording))
