"""What a job is asked to do, and whom it tells."""

import threading
from dataclasses import replace
from typing import NamedTuple

from ..errors import UsageError
from ..findings import Findings
from ..media.origins import Origin, Readable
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
        if settings.keep_mtime and not (origin.files and output.path):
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
    def input_files(self) -> list[str]:
        return [
            *self.input.files,
            *self.settings.further_inputs,
            *filter(None, [self.settings.audio]),
        ]
