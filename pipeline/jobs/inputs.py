"""A job's open inputs."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Self

from av import VideoFrame
from av.codec.hwaccel import HWAccel

from ..cancellation import Cancellation
from ..devices.choice import open_backend
from ..findings import Findings
from ..graph.driver import Driver
from ..graph.frame import Frame
from ..graph.processor import Engine
from ..graph.wiring import wire
from ..media.frame_notes import notes_on
from ..media.reading.source import PacketWatcher, RawVideo, Source
from ..picture.description import Stream
from ..plan.adapting import Fit
from ..plan.operation import DeviceOperation, Orient
from .settings import Settings


class Inputs:
    """With the chain as it applies to the pictures that they store. With `fit`, frames of another
    size or format are made like the first."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        findings: Findings,
        *,
        fit: bool = True,
        cancel: threading.Event | None = None,
    ) -> None:
        self.settings, self.findings = settings, findings
        self.cancellation = Cancellation(cancel)
        self.engine = Engine(
            partial(open_backend, settings.device, settings.memory, findings.warn), findings
        )
        with contextlib.ExitStack() as self._open:
            self.source = self.open(name, settings.raw)
            self.further = [self.open(other) for other in settings.further_inputs]
            self._open = self._open.pop_all()
        main = self.source.stream
        self.streams = [main, *(_starting_with(main, other.stream) for other in self.further)]
        # The user means the picture that a player shows, so each file's own matrix goes first.
        heads: list[list[DeviceOperation]] = [
            [Orient(each.properties.orientation)] for each in (self.source, *self.further)
        ]
        if fit:
            heads[0].insert(0, Fit(main.picture))
        self.wiring = wire(settings.operations).starting_with(heads)

    def open(
        self, name: str, raw: RawVideo | None = None, hwaccel: HWAccel | None = None
    ) -> Source:
        """It is closed with the others."""
        return self._open.enter_context(
            Source(name, self.findings, raw, hwaccel, self.cancellation)
        )

    def through(self, driver: Driver, frames: Iterable[Frame]) -> Iterator[Frame]:
        further = zip(self.further, self.streams[1:], strict=True)
        return driver.run(frames, [_shifted_frames(source, stream) for source, stream in further])

    def numbered(self, videos: Iterable[VideoFrame], first_index: int = 0) -> Iterator[Frame]:
        for index, video in enumerate(videos, first_index):
            frame = Frame.of(video, self.streams[0], index)
            if video.opaque is not None:
                frame.notes, video.opaque = notes_on(video), None
                frame.picture = replace(
                    frame.picture, aspect=frame.notes.aspect or frame.picture.aspect
                )
            yield frame

    def processed(self, see: PacketWatcher | None = None) -> Iterator[Frame]:
        """The whole video through the chain."""
        driver = Driver(self.wiring, self.engine)
        driver.prepare(self.streams)
        return self.through(driver, self.numbered(self.source.frames(see=see)))

    def close(self) -> None:
        self.engine.close()
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _starting_with(main: Stream, other: Stream) -> Stream:
    return other._replace(clock=other.clock._replace(origin=main.clock.origin))


def _shifted_frames(source: Source, stream: Stream) -> Iterator[Frame]:
    """All inputs start together, whatever their own clocks say."""
    shift = stream.clock.origin - source.stream.clock.origin
    for index, video in enumerate(source.frames()):
        time = (video.time or 0.0) + shift
        video.pts = round(time / stream.clock.tick)
        yield replace(Frame.of(video, stream, index), time=time)
