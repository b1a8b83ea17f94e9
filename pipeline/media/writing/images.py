"""Writes each frame as a numbered image. They get their names only when all are made."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..quirks import AnyPacket
from ..sequences import Pattern
from .encoding import Encoding
from .layout import Layout
from .output_file import check_destination, check_not_read


class ImageWriter:
    """The sink for numbered images."""

    def __init__(self, encoding: Encoding, path_of: Callable[[int], str]) -> None:
        self.encoder, self.count, self._path_of = encoding.open(), 0, path_of

    def write_video(self, packets: Iterable[AnyPacket]) -> None:
        for packet in packets:
            self.count += 1
            Path(self._path_of(self.count)).write_bytes(packet)

    def carry(self, packet: AnyPacket) -> None:
        """An image has no other tracks."""


def check_sequence(pattern: Pattern, inputs: Sequence[str | int], overwrite: bool) -> None:
    existing = [pattern.path_of(number) for number in pattern.numbers() if number]
    check_not_read("one of the numbered images", existing, inputs)
    if existing:
        check_destination(existing[0], [], overwrite)


@contextlib.contextmanager
def writing_images(pattern: Pattern, layout: Layout, overwrite: bool) -> Iterator[ImageWriter]:
    assert isinstance(layout.video, Encoding)
    with contextlib.ExitStack() as stack:
        hidden = pattern
        if not layout.container.is_live:
            hidden = pattern._replace(
                folder=stack.enter_context(
                    tempfile.TemporaryDirectory(".part", ".vidkernel-", pattern.folder)
                )
            )
        muxer = ImageWriter(layout.video, hidden.path_of)
        yield muxer
        if hidden != pattern:
            check_sequence(pattern, [], overwrite)  # some may have appeared meanwhile
            for number in range(1, muxer.count + 1):
                os.replace(hidden.path_of(number), pattern.path_of(number))
    if stale := [number for number in pattern.numbers() if number > muxer.count]:
        layout.source.findings.warn(
            f"{len(stale)} older file(s) from {pattern.path_of(stale[0])} on are left in place"
        )
