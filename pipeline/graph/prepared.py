"""A plan with all that runs it, each part made when a frame first needs it."""

from collections.abc import Callable, Sequence

from ..devices.backend import Backend, Batcher, Runner
from ..findings import Findings
from ..picture.description import Clock
from ..picture.memory import FramePool, Region, lay_out
from ..plan.merging import Plan
from ..plan.steps import BLOCK_BYTES, Moment
from .frame import Frame

_SPARE_FRAMES = 12  # for frames that are done, and wait in a queue or an encoder
_SPARE_BATCHES = 3


class SharedBackend:
    """The back end that a chain's runs share. It is opened only when a frame needs it."""

    def __init__(
        self, open_backend: Callable[[], Backend], findings: Findings, in_flight: int | None = None
    ) -> None:
        self.findings = findings
        self.opened: Backend | None = None
        self.latest_memory: str | None = None
        self.is_probing = False  # so its frames will come again
        self.batch_frames = 1  # how many frames on CUDA are worth gathering for one launch
        self._open_backend, self._in_flight = open_backend, in_flight

    @property
    def backend(self) -> Backend:
        self.opened = self.opened or self._open_backend()
        return self.opened

    @property
    def in_flight(self) -> int:
        """More than two frames would fall out of a CPU's cache."""
        return self._in_flight or (6 if self.opened and self.opened.is_gpu else 2)


class Prepared:
    """A plan with its runners and its pools of memory."""

    def __init__(self, plan: Plan, shared: SharedBackend) -> None:
        self.plan, self._shared = plan, shared
        self._runners: dict[tuple[bool, bool], Runner] = {}
        self._batchers: dict[bool, Batcher | None] = {}
        self._pools: dict[int, FramePool] = {}
        self._batch_pool: FramePool | None = None
        self._context: object = None
        self._clock: Clock | None = None
        self._origin = 0.0
        shared.findings.lose(*plan.losses)
        shared.findings.warn(*plan.warnings)
        shared.findings.note(*plan.notes)

    def moment_of(self, frame: Frame) -> Moment:
        if frame.clock is not self._clock:  # a Fraction is slow to convert
            self._clock, self._origin = frame.clock, float(frame.clock.origin)
        return Moment(frame.index, round(frame.time - self._origin, 9), self._shared.is_probing)

    def runner(self, surfaces: Sequence[Region] = ()) -> Runner:
        shared, key = self._shared, (bool(surfaces), all(region.on_host for region in surfaces))
        if shared.backend.context is not self._context:  # the device has failed another proof
            self.close()
        if key not in self._runners:
            self._runners[key] = shared.backend.runner(self.plan.recipe, shared.in_flight, surfaces)
            self._context = shared.backend.context
            shared.findings.note(*self._runners[key].notes)
        shared.latest_memory = self._runners[key].memory
        return self._runners[key]

    def batcher(self, with_cuda: bool) -> Batcher | None:
        shared = self._shared
        if with_cuda not in self._batchers:
            self._batchers[with_cuda] = shared.backend.batcher(
                self.plan.recipe, shared.batch_frames, with_cuda
            )
            self._context = shared.backend.context
        if batcher := self._batchers[with_cuda]:
            shared.findings.note(*batcher.notes)
            shared.latest_memory = batcher.memory
        return batcher

    def pool(self, row_alignment: int) -> FramePool:
        if row_alignment not in self._pools:
            shared = self._shared
            capacity = shared.in_flight + _SPARE_FRAMES
            self._pools[row_alignment] = FramePool(
                self.plan.output.planes, shared.backend.host_memory, capacity, row_alignment
            )
        return self._pools[row_alignment]

    def batch_planes(self, count: int, row_alignment: int) -> list[list[Region]]:
        """For several frames, in one block that a single download fills."""
        planes, shared = self.plan.output.planes, self._shared
        if self._batch_pool is None:
            self._batch_pool = FramePool(
                planes * shared.batch_frames,
                shared.backend.host_memory,
                _SPARE_BATCHES,
                row_alignment,
            )
        regions = self._batch_pool.take()
        return [regions[number * len(planes) :][: len(planes)] for number in range(count)]

    def device_planes(self) -> list[Region]:
        """Empty where the host's memory is as near."""
        places, size = lay_out(self.plan.output.planes, BLOCK_BYTES)
        buffer = self._shared.backend.device_memory(size)
        return [] if buffer is None else [Region(buffer, offset, pitch) for offset, pitch in places]

    def close(self) -> None:
        for runner in self._runners.values():
            runner.finish()
        for batcher in filter(None, self._batchers.values()):
            batcher.finish()
        self._runners, self._batchers, self._pools, self._batch_pool = {}, {}, {}, None
