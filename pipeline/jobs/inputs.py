"""A job's open inputs."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from typing import Self

from av import VideoFrame

from ..devices.backend import Backend
from ..devices.choice import open_backend
from ..findings import Findings
from ..graph.pairing import Pairing
from ..media.reading.source import Source
from ..plan.adapting import Fit, OnFurtherInput
from ..plan.operation import Operation, Orient
from .settings import Settings


class Inputs:
    """A job's open inputs, and its chain as it applies to the pictures that they store."""

    def __init__(self, name: str, settings: Settings, findings: Findings, fit: bool = True) -> None:
        self.settings, self.findings = settings, findings
        self.started = time.perf_counter()
        with contextlib.ExitStack() as self._open:
            self.source = self._open.enter_context(Source(name, findings, settings.raw))
            self.further = [
                self._open.enter_context(Source(other, findings))
                for other in settings.further_inputs
            ]
            self._open = self._open.pop_all()
        self.pictures = [each.properties.picture for each in (self.source, *self.further)]
        # The user means the picture that a player shows, so the file's own matrix goes first.
        self.operations: list[Operation] = [
            *(
                OnFurtherInput(number, Orient(other.properties.orientation))
                for number, other in enumerate(self.further)
            ),
            *([Fit(self.pictures[0])] if fit else []),
            Orient(self.source.properties.orientation),
            *settings.operations,
        ]

    def open_backend(self) -> Backend:
        return open_backend(self.settings.device, self.settings.memory, self.findings.warn)

    def pairing(self) -> Pairing:
        return Pairing([other.frames() for other in self.further])

    def groups(self, frames: Iterable[VideoFrame]) -> Iterator[list[VideoFrame]]:
        pairing = self.pairing()
        yield from map(pairing.group, frames)
        yield from pairing.rest()

    def close(self) -> None:
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
