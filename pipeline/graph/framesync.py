"""Pairs each frame of a kernel's first input with the frames that the others show at its time."""

from collections import deque
from collections.abc import Iterator

from .frame import Frame

_SLACK = 0.001  # seconds; containers round the same times differently


class _Input:
    """A further input's waiting frames, and the one that it now shows."""

    def __init__(self) -> None:
        self.waiting: deque[Frame] = deque()
        self.shown: Frame | None = None
        self.start = 0.0
        self.has_ended = False

    def add(self, frame: Frame | None) -> None:
        if frame is None:
            self.has_ended = True
            return
        if not (self.shown or self.waiting):
            self.start = frame.time
        self.waiting.append(frame)

    @property
    def next_change(self) -> float:
        return self.waiting[0].time - self.start

    def show(self, time: float) -> Frame | None:
        """The frame for that time, or None if it may be yet to come."""
        while self.waiting and self.next_change <= time + _SLACK:
            self.shown = self.waiting.popleft()
        is_due = self.shown and self.shown.time - self.start >= time - _SLACK
        return self.shown if is_due or self.waiting or self.has_ended else None


class FrameSync:
    """Pairs the frames of several inputs by their times. Every input starts at once, and one that
    ends repeats its last frame."""

    def __init__(self, further_count: int) -> None:
        self._first = _Input()
        self._others = [_Input() for _ in range(further_count)]
        self._has_ended = False

    def take(self, pad: int, frame: Frame | None) -> Iterator[list[Frame] | None]:
        """The groups that are now whole, and None after the last."""
        first = self._first
        [first, *self._others][pad].add(frame)
        while first.waiting or self._repeat_first():
            shown = [other.show(first.next_change) for other in self._others]
            if not all(shown):
                break
            first.shown = first.waiting.popleft()
            yield [first.shown, *filter(None, shown)]
        if not self._has_ended and all(each.has_ended for each in (first, *self._others)):
            self._has_ended = True
            yield None

    def _repeat_first(self) -> bool:
        """Once the first input has ended, its last frame goes with each change in the others."""
        first = self._first
        is_known = all(other.waiting or other.has_ended for other in self._others)
        changes = [other.next_change for other in self._others if other.waiting]
        if not (first.has_ended and first.shown and is_known and changes):
            return False
        first.waiting.append(first.shown.repeated_at(first.start + min(changes)))
        return True


class IndexSync:
    """Pairs frames by their order."""

    def __init__(self, further_count: int) -> None:
        self._waiting = [deque[Frame | None]() for _ in range(1 + further_count)]

    def take(self, pad: int, frame: Frame | None) -> Iterator[list[Frame] | None]:
        self._waiting[pad].append(frame)
        while all(self._waiting):
            group = [each.popleft() for each in self._waiting]
            yield [*filter(None, group)] if all(group) else None
