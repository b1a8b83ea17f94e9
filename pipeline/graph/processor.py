"""A chain on a back end: keeps a plan for each kind of picture, and starts frames' work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from av import VideoFrame

from ..devices.backend import Backend, Runner, Work
from ..media.av_frames import converted, picture_of, regions_of, successor
from ..picture.description import Picture
from ..picture.memory import FramePool, Region
from ..plan.merging import Plan, make_plan
from ..plan.operation import Operation

Result = TypeVar("Result")

_PLANS_KEPT = 4
_SPARE_FRAMES = 12  # for frames that are done, and wait in a queue or an encoder


class Pending(NamedTuple, Generic[Result]):
    work: Work
    finish: Callable[[], Result]

    def result(self) -> Result:
        self.work.wait()
        return self.finish()


@dataclass(frozen=True)
class Prepared:
    plan: Plan
    runner: Runner
    allocate: Callable[[int], Any]
    capacity: int

    @cached_property
    def frame_pool(self) -> FramePool:
        return FramePool(self.plan.output.planes, self.allocate, self.capacity)

    @cached_property
    def array_pool(self) -> FramePool:
        return FramePool(self.plan.output.planes, self.allocate, self.capacity, row_alignment=1)


class Processor:
    """Not thread-safe."""

    def __init__(
        self, operations: Sequence[Operation], backend: Backend, in_flight: int | None = None
    ) -> None:
        self.operations = operations
        self.backend = backend
        self.in_flight = in_flight or (6 if backend.is_gpu else 2)
        self.latest: Prepared | None = None
        self._prepared: dict[object, Prepared] = {}

    def prepare(self, pictures: tuple[Picture, ...], surfaces: Sequence[Region] = ()) -> Prepared:
        key = pictures, bool(surfaces), all(region.on_host for region in surfaces)
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) == _PLANS_KEPT:
                self._prepared.pop(next(iter(self._prepared))).runner.finish()
            plan = make_plan(self.operations, *pictures)
            context = self.backend.context
            runner = self.backend.runner(plan.recipe, self.in_flight, surfaces)
            if self.backend.context is not context:  # that device failed a proof
                self.close()
            capacity = self.in_flight + _SPARE_FRAMES
            prepared = Prepared(plan, runner, self.backend.host_memory, capacity)
            self._prepared[key] = prepared
        self.latest = prepared
        return prepared

    def start(
        self,
        inputs: Sequence[VideoFrame],
        index: int,
        known: Sequence[Picture] = (),
        repack: bool = True,
    ) -> Pending[VideoFrame]:
        """`known` has what frames don't say of themselves. With `repack`, a format that had to be
        unpacked for the device is packed again."""
        first = inputs[0]
        pictures = tuple(
            picture_of(frame, known[place] if known else None) for place, frame in enumerate(inputs)
        )
        prepared = self.prepare(pictures)
        plan = prepared.plan
        sources = [
            region
            for frame, picture in zip(inputs, plan.inputs, strict=True)
            for region in regions_of(converted(frame, picture.format.name), picture)
        ]
        output, targets = successor(first, plan.output, prepared.frame_pool)
        work = prepared.runner.start(sources, targets, index, first.time or 0.0)
        given = first.format.name
        if repack and plan.output.format == plan.inputs[0].format and given != "pal8":
            return Pending(work, lambda: converted(output, given))
        return Pending(work, lambda: output)

    def overlapped(self, started: Iterable[Pending[Result]]) -> Iterator[Result]:
        """Results in order, with later frames already under way."""
        window: deque[Pending[Result]] = deque()
        try:
            for pending in started:
                window.append(pending)
                if len(window) == self.in_flight:
                    yield window.popleft().result()
        except Exception:
            while window:  # the frames before a failing one are still the caller's
                yield window.popleft().result()
            raise
        while window:
            yield window.popleft().result()

    def close(self) -> None:
        while self._prepared:
            self._prepared.popitem()[1].runner.finish()
        self.latest = None
