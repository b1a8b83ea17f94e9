"""A device run on a back end: keeps a plan for each kind of picture, and starts frames' work."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..devices.backend import Backend, Runner, Work
from ..errors import UsageError
from ..filters.timeline import Enabled
from ..findings import Findings
from ..media.av_frames import successor
from ..picture.description import Picture
from ..picture.memory import FramePool, Region
from ..plan.merging import Plan, make_plan
from .frame import Frame
from .runs import DeviceRun

if TYPE_CHECKING:
    from ..devices.opencl.handles import Event

_PLANS_KEPT = 8
_SPARE_FRAMES = 12  # for frames that are done, and wait in a queue or an encoder


class Engine:
    """The back end that a chain's runs share. It is opened only when a frame needs it."""

    def __init__(
        self, open_backend: Callable[[], Backend], findings: Findings, in_flight: int | None = None
    ) -> None:
        self.findings = findings
        self.opened: Backend | None = None
        self.latest: Runner | None = None
        self._open_backend, self._in_flight = open_backend, in_flight
        self._processors: dict[DeviceRun, Processor] = {}

    @property
    def backend(self) -> Backend:
        self.opened = self.opened or self._open_backend()
        return self.opened

    @property
    def in_flight(self) -> int:
        """More than two frames would fall out of a CPU's cache."""
        return self._in_flight or (6 if self.opened and self.opened.is_gpu else 2)

    def processor(self, run: DeviceRun) -> "Processor":
        if run not in self._processors:
            self._processors[run] = Processor(run, self)
        return self._processors[run]

    def close(self) -> None:
        """Waits for the work under way."""
        while self._processors:
            self._processors.popitem()[1].close()
        self.latest = None


class Prepared:
    """With no runner, frames go past."""

    def __init__(self, plan: Plan, runner: Runner | None, engine: Engine) -> None:
        self.plan, self.runner = plan, runner
        self._engine = engine

    @cached_property
    def frame_pool(self) -> FramePool:
        return self._pool(row_alignment=32)

    @cached_property
    def array_pool(self) -> FramePool:
        return self._pool(row_alignment=1)

    def _pool(self, row_alignment: int) -> FramePool:
        allocate, capacity = (
            self._engine.backend.host_memory,
            self._engine.in_flight + _SPARE_FRAMES,
        )
        return FramePool(self.plan.output.planes, allocate, capacity, row_alignment)


class Processor:
    """Not thread-safe."""

    def __init__(self, run: DeviceRun, engine: Engine) -> None:
        self._run, self._engine = run, engine
        self._switched = [each for each in run.operations if isinstance(each, Enabled)]
        self._prepared: dict[object, Prepared] = {}

    def prepare(
        self,
        pictures: tuple[Picture, ...],
        disabled: tuple[Enabled, ...] = (),
        surfaces: Sequence[Region] = (),
        may_skip: bool = True,
    ) -> Prepared:
        key = (
            pictures,
            disabled,
            bool(surfaces),
            all(region.on_host for region in surfaces),
            may_skip,
        )
        if (prepared := self._prepared.get(key)) is None:
            if len(self._prepared) == _PLANS_KEPT:
                self._forget(next(iter(self._prepared)))
            plan = make_plan(
                [each for each in self._run.operations if each not in disabled], *pictures
            )
            self._engine.findings.lose(*plan.losses)
            self._engine.findings.warn(*plan.warnings)
            self._engine.findings.note(*plan.notes)
            is_skipped = may_skip and self._run.is_optional and plan.changes_nothing
            runner = None if is_skipped else self._new_runner(plan, surfaces)
            prepared = self._prepared[key] = Prepared(plan, runner, self._engine)
        self._engine.latest = prepared.runner or self._engine.latest
        return prepared

    def start(self, inputs: Sequence[Frame]) -> Frame:
        """The result, which may not be ready yet."""
        first = inputs[0]
        # Some encoders crash on rows that run upwards in memory.
        may_skip = self._run.is_optional and not first.is_bottom_up
        pictures = tuple(frame.picture for frame in inputs)
        prepared = self.prepare(pictures, self._disabled_for(first), may_skip=may_skip)
        plan = prepared.plan
        if prepared.runner is None:
            return first
        sources = [
            region
            for frame, picture in zip(inputs, plan.inputs, strict=True)
            for region in frame.planes_as(picture)
        ]
        video, packing = None, None
        if first.video:
            video, targets = successor(first.video, plan.output, prepared.frame_pool)
            given = first.packing or first.video.format.name
            is_as_given = plan.output.format == plan.inputs[0].format and not plan.is_format_chosen
            if is_as_given and given != "pal8":
                packing = given
        else:
            targets = prepared.array_pool.take()
        return Frame(
            picture=plan.output,
            clock=first.clock,
            index=first.index,
            time=first.time,
            video=video,
            regions=targets,
            work=prepared.runner.start(sources, targets, first.index, first.time),
            packing=packing,
            notes=first.notes,
            is_from_a_device=True,
        )

    def start_into(
        self, frame: Frame, picture: Picture, targets: Sequence[Region], wait_for: "Sequence[Event]"
    ) -> Work:
        """Into memory that is the caller's."""
        surfaces = [*frame.regions, *targets]
        prepared = self.prepare(
            (frame.picture,), self._disabled_for(frame), surfaces, may_skip=False
        )
        if str(prepared.plan.output) != str(picture):
            raise UsageError(f"the target is {picture}, not {prepared.plan.output}")
        assert prepared.runner
        sources = frame.planes_as(prepared.plan.inputs[0])
        return prepared.runner.start(sources, targets, frame.index, frame.time, wait_for)

    def _disabled_for(self, frame: Frame) -> tuple[Enabled, ...]:
        if not self._switched:
            return ()
        seconds = round(frame.time - frame.clock.origin, 9)
        return tuple(
            each for each in self._switched if not each.holds(frame.index, seconds, frame.picture)
        )

    def close(self) -> None:
        for key in list(self._prepared):
            self._forget(key)

    def _new_runner(self, plan: Plan, surfaces: Sequence[Region]) -> Runner:
        backend = self._engine.backend
        context = backend.context
        runner = backend.runner(plan.recipe, self._engine.in_flight, surfaces)
        if backend.context is not context:  # that device failed a proof
            self.close()
        self._engine.findings.note(*runner.notes)
        return runner

    def _forget(self, key: object) -> None:
        if runner := self._prepared.pop(key).runner:
            runner.finish()
