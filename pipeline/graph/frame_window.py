"""Holds the frames around the one that a kernel works on."""

from collections import deque
from collections.abc import Iterator, Sequence

from ..plan.operation import LAST_OUTPUT
from .frame import Frame


class FrameWindow:
    """Holds the frames around the current one. Past either end of the video, a neighbour is the
    frame at that end."""

    def __init__(self, neighbours: tuple[int, ...]) -> None:
        self.last_output: Frame | None = None
        self._neighbours, self._furthest_ahead = neighbours, max(0, *neighbours)
        self._earlier: deque[Frame] = deque(maxlen=-min(0, *neighbours))
        self._waiting: deque[Sequence[Frame]] = deque()

    def take(self, group: Sequence[Frame] | None) -> Iterator[list[Frame]]:
        """The groups that are now whole, each with its neighbours. None is the end."""
        if group:
            self._waiting.append(group)
        while len(self._waiting) > (self._furthest_ahead if group else 0):
            own = self._waiting[0]
            yield [*own, *(self._neighbour(own[0], distance) for distance in self._neighbours)]
            self._earlier.append(self._waiting.popleft()[0])

    def _neighbour(self, frame: Frame, distance: int) -> Frame:
        if distance == LAST_OUTPUT:
            found = self.last_output or frame
        elif distance > 0:
            found = self._waiting[min(distance, len(self._waiting) - 1)][0]
        else:
            found = self._earlier[max(distance, -len(self._earlier))] if self._earlier else frame
        return found if found.picture.planes == frame.picture.planes else frame
