"""Keeps the length of a video's last frame in MP4 and MOV."""

from collections.abc import Iterable, Iterator

from ..quirks import AnyPacket


class LastFrame:
    """Keeps the last frame's duration in MP4 and MOV. Their tracks end with the packet that is
    stored last, which with B-frames isn't the one that is shown last. So that one is held back, and
    made to last until the end."""

    def __init__(self) -> None:
        self._held: AnyPacket | None = None
        self._delay: int | None = None  # from decoding to showing
        self._latest = self._end = 0

    def delayed(self, packets: Iterable[AnyPacket]) -> Iterator[AnyPacket]:
        for packet in packets:
            pts = packet.pts or 0
            if self._delay is None:
                self._delay, self._latest = 0 if packet.dts is None else pts - packet.dts, pts
            if pts >= self._latest:
                self._latest, self._end = pts, pts + (packet.duration or 0)
            earlier, self._held = self._held, packet
            if earlier is not None:
                yield earlier

    def rest(self) -> list[AnyPacket]:
        if (last := self._held) is None:
            return []
        if last.dts is not None:
            last.duration = max(last.duration or 0, self._end - (self._delay or 0) - last.dts)
        return [last]
