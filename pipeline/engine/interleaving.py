"""Copies a source's other tracks in step with a video that was encoded apart from them."""

from collections.abc import Iterable, Iterator

from ..media.quirks import AnyPacket, fraction
from ..media.reading.source import Source
from ..media.writing.sink import Sink


class Interleaver:
    """Writes video packets, with the source's other tracks between them. Each new packet goes in
    where the source's own video reaches its time."""

    def __init__(self, source: Source, packets: Iterator[AnyPacket], sink: Sink) -> None:
        self._video, self._packets, self._sink = source.video, packets, sink
        self._time_base, self._reached = float(fraction(source.video.time_base)), -float("inf")

    def write_video(self, packets: Iterable[AnyPacket]) -> None:
        for packet in packets:
            self._carry_until((packet.dts or 0) * float(fraction(packet.time_base)))
            self._sink.write_video([packet])

    def finish(self) -> None:
        self._carry_until(float("inf"))

    def _carry_until(self, time: float) -> None:
        while self._reached < time and (packet := next(self._packets, None)) is not None:
            if packet.stream_index == self._video.index:
                self._reached = (packet.dts or packet.pts or 0) * self._time_base
            else:
                self._sink.carry(packet)
