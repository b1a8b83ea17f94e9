"""Pairs each frame of the main input with the frames that further inputs show at its time."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from av import VideoFrame

from ..media.filtering import filter_graph
from ..media.quirks import fraction


def _time(frame: VideoFrame) -> Fraction:
    return (frame.pts or 0) * fraction(frame.time_base)


class _Follower:
    def __init__(self, frames: Iterator[VideoFrame]) -> None:
        self._frames = frames
        self.shown = next(frames)
        self._start = _time(self.shown)
        self._next = next(frames, None)

    @property
    def next_change(self) -> Fraction | None:
        return None if self._next is None else _time(self._next) - self._start

    def advance(self, time: Fraction) -> VideoFrame:
        # A millisecond of slack, since containers round the same times differently.
        while self._next and _time(self._next) - self._start <= time + Fraction(1, 1000):
            self.shown, self._next = self._next, next(self._frames, None)
        return self.shown


class Pairing:
    """Every input starts at once, and one that ends repeats its last frame."""

    def __init__(self, further: Sequence[Iterator[VideoFrame]]) -> None:
        self._followers = [_Follower(frames) for frames in further]
        self._start: Fraction | None = None
        self._last: VideoFrame | None = None

    def group(self, frame: VideoFrame) -> list[VideoFrame]:
        if not self._followers:
            return [frame]
        self._start = _time(frame) if self._start is None else self._start
        self._last = frame
        time = _time(frame) - self._start
        return [frame, *(follower.advance(time) for follower in self._followers)]

    def rest(self) -> Iterator[list[VideoFrame]]:
        """The main input's last frame, for as long as another input goes on."""
        while self._last is not None and self._start is not None:
            changes = [f.next_change for f in self._followers if f.next_change is not None]
            if not changes:
                return
            graph = filter_graph(self._last)  # its output is a new frame over the same pixels
            graph.vpush(self._last)
            repeat, tick = graph.vpull(), fraction(self._last.time_base)
            repeat.time_base = tick
            repeat.pts = max(round((self._start + min(changes)) / tick), (self._last.pts or 0) + 1)
            self._last = repeat
            yield [repeat, *(follower.advance(min(changes)) for follower in self._followers)]
