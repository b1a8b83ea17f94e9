"""Pairs an output's frames with those that they should be, past any that are dropped or doubled."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..picture.arrays import Array
from .judgement import Judgement
from .measure import Still

_LOOKAHEAD = 8
_CLEARLY = 2  # times the squared error
_NOISE = 1e-5  # a squared error, of the full scale, that means nothing
_MOST_NAMED = 8


@dataclass
class Shown:
    """A frame with its time, and a thumbnail by which it is matched."""

    number: int
    time: float
    seconds: float
    time_base: float
    still: Still

    @cached_property
    def thumbnail(self) -> Array:
        """Its brightness at a grid of places, which any size and format has."""
        components, picture = self.still.components(), self.still.picture
        samples = components["G" if "G" in components else next(iter(components))]
        step = max(min(picture.width, picture.height) // 128, 1)
        values = samples[::step, ::step].astype(np.float32) / picture.format.peak
        return values if picture.full_range else (values - 16 / 255) * (255 / 219)


class _Queue:
    """An iterator with look-ahead."""

    def __init__(self, frames: Iterable[Shown]) -> None:
        self._frames = iter(frames)
        self._waiting: deque[Shown] = deque()
        self.last: Shown | None = None

    def peek(self, place: int = 0) -> Shown | None:
        self._waiting.extend(itertools.islice(self._frames, max(place + 1 - len(self._waiting), 0)))
        return self._waiting[place] if place < len(self._waiting) else None

    def pop(self) -> Shown:
        self.last = self._waiting.popleft()
        return self.last


class Alignment:
    """Matches an output's frames with the expected ones."""

    def __init__(
        self, expected: Iterable[Shown], actual: Iterable[Shown], judgement: Judgement
    ) -> None:
        self._expected, self._actual, self._judgement = _Queue(expected), _Queue(actual), judgement
        self._dropped: list[int] = []
        self._doubled: list[int] = []
        self._usual_error = 0.0
        self._delay: float | None = None  # of the output's times
        self.first_delay = self._start = 0.0

    @property
    def frames(self) -> int:
        return self._actual.last.number + 1 if self._actual.last else 0

    def pairs(self) -> Iterator[tuple[Shown, Shown]]:
        expected, actual = self._expected, self._actual
        while (due := expected.peek()) and (found := actual.peek()):
            is_surprise = _error(due, found) > _CLEARLY * self._usual_error + _NOISE
            if (is_surprise or not self._is_on_time(due, found)) and self._realign(due, found):
                continue
            self._check_time(due, found)
            self._usual_error = _error(due, found)
            yield expected.pop(), actual.pop()
        self._finish()

    def _realign(self, due: Shown, found: Shown) -> bool:
        """Passes over the frames that one side lacks."""
        expected, actual = self._expected, self._actual
        if self._is_after_a_long_gap(due, found):
            while (
                (lost := expected.peek())
                and lost.time < found.time - (self._delay or 0)
                and not self._is_on_time(lost, found)
            ):
                self._dropped.append(expected.pop().number)
        elif count := self._count_dropped(due, found):
            self._dropped += [expected.pop().number for _ in range(count)]
        elif (
            expected.last
            and actual.last
            and self._is_a_copy(expected.last, actual.last, due, found)
        ):
            self._doubled.append(expected.last.number)
            actual.pop()
        else:
            return False
        following, shown = expected.peek(), actual.peek()
        if (
            following
            and shown
            and not self._is_on_time(following, shown)
            and self._delay is not None
        ):
            self._delay = (
                shown.time - following.time
            )  # the rest has closed up, which is said already
        return True

    def _count_dropped(self, due: Shown, found: Shown) -> int:
        error, following = _error(due, found), self._actual.peek(1)
        for count in range(1, _LOOKAHEAD + 1):
            if (later := self._expected.peek(count)) is None:
                return 0
            is_its_time = self._delay is not None and self._is_on_time(later, found)
            if is_its_time and not self._is_on_time(due, found) and _error(later, found) <= error:
                return count
            is_better = _CLEARLY * _error(later, found) + _NOISE < error
            next_due, next_later = self._expected.peek(1), self._expected.peek(count + 1)
            # The next frame must agree, or an encoder's guess could pass for a later frame.
            is_confirmed = not (following and next_due) or (
                next_later
                and _CLEARLY * _error(next_later, following) < _error(next_due, following)
            )
            is_as_good = (
                self._delay is None or _error(later, found) < 4 * self._usual_error + 10 * _NOISE
            )
            if is_better and is_confirmed and is_as_good:
                return count
        return 0

    def _is_after_a_long_gap(self, due: Shown, found: Shown) -> bool:
        """There only the times tell."""
        furthest = self._expected.peek(_LOOKAHEAD)
        is_far_later = (
            furthest
            and self._delay is not None
            and found.time - self._delay > furthest.time
            and not self._is_on_time(due, found)
        )
        return bool(is_far_later) and _error(due, found) > 4 * self._usual_error + _NOISE

    def _is_a_copy(self, last_due: Shown, last_found: Shown, due: Shown, found: Shown) -> bool:
        """Whether the output stands still where it should move."""
        movement = _error(last_due, due)
        return (
            movement > 8 * self._usual_error + _NOISE and 16 * _error(last_found, found) < movement
        )

    def _is_on_time(self, due: Shown, found: Shown) -> bool:
        slack = max(due.time_base, found.time_base) / 2 + 0.001
        return self._delay is None or abs(found.time - self._delay - due.time) <= slack

    def _check_time(self, due: Shown, found: Shown) -> None:
        if self._delay is None:
            self._delay = self.first_delay = found.time - due.time
            self._start = due.time
        if not self._is_on_time(due, found):
            comes, should = found.time - self._delay - self._start, due.time - self._start
            self._judgement.wrong(
                "time", f"frame {due.number} comes at {comes:.3f} s, and should at {should:.3f} s"
            )

    def _finish(self) -> None:
        expected, actual, judgement = self._expected, self._actual, self._judgement
        while expected.peek():
            self._dropped.append(expected.pop().number)
        while (extra := actual.peek()) and actual.last and expected.last:
            if _error(actual.last, extra) < self._usual_error + _NOISE:
                self._doubled.append(expected.last.number)
            actual.pop()
        due, found = expected.last, actual.last
        count = due.number + 1 if due else 0
        if count != self.frames:
            judgement.wrong(
                "count", f"the output has {self.frames} frames, and should have {count}"
            )
        if self._dropped:
            judgement.wrong("dropped", f"these frames are dropped: {_spelled(self._dropped)}")
        if self._doubled:
            judgement.wrong("doubled", f"these frames are doubled: {_spelled(self._doubled)}")
        if due and found and count == self.frames and "time" not in judgement.problems:
            length = due.time + due.seconds - self._start
            if (
                abs(excess := found.seconds - due.seconds)
                > max(0.1, due.time_base, found.time_base) + 0.001
            ):
                judgement.wrong(
                    "duration",
                    f"the video lasts {length + excess:.2f} s, and should last {length:.2f} s",
                )


def _error(one: Shown, other: Shown) -> float:
    rows, columns = np.minimum(one.thumbnail.shape, other.thumbnail.shape)
    errors = one.thumbnail[:rows, :columns] - other.thumbnail[:rows, :columns]
    return float(np.square(errors).mean())


def _spelled(numbers: list[int]) -> str:
    """Such as "3, 7-9"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    named = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ", ".join(named[:_MOST_NAMED]) + (" and more" if named[_MOST_NAMED:] else "")
