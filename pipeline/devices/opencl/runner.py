"""Runs one recipe on an OpenCL device, several frames at a time."""

import contextlib
import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import pyopencl as cl

from ...errors import Error
from ...picture.memory import Region
from ...plan.bindings import Output
from ...plan.steps import FrameWork, Moment, Recipe
from .launches import FrameValue, Launch, Target
from .listing import Device, check_not_forked, device_errors
from .runtime import BuildError
from .slot import Slot
from .start_up import is_forked

_LOOK_AGAIN_SECONDS = 0.1  # not every runtime calls back for work that failed


class DeviceWork:
    """One frame's work. It holds the frame's memory and events until the marker completes."""

    def __init__(
        self,
        device: Device,
        marker: "cl.Event | Future[cl.Event]",
        held: list[object],
        is_gated: bool,
    ) -> None:
        self._device, self._marker, self._held = device, marker, held
        self._is_gated = is_gated

    @property
    def event(self) -> cl.Event:
        return self._marker.result() if isinstance(self._marker, Future) else self._marker

    @property
    def is_done(self) -> bool:
        if isinstance(self._marker, Future) or not self._held:
            return not self._held
        return self.event.command_execution_status <= cl.command_execution_status.COMPLETE

    def wait(self) -> None:
        if self._held:
            check_not_forked()
            with device_errors(self._device):
                if self._is_gated and self._device.kind == "cpu":
                    self._sleep_until_done()
                self.event.wait()
            self._held = []

    def _sleep_until_done(self) -> None:
        """Intel's runtime spins while it waits, and can starve the thread that opens the gate."""
        done = threading.Event()
        self.event.set_callback(cl.command_execution_status.COMPLETE, lambda _: done.set())
        while not (done.wait(_LOOK_AGAIN_SECONDS) or self.is_done):
            pass


class DeviceRunner:
    """Runs a recipe with several frames in flight. With every slot busy, `start` waits for the
    oldest. It is not thread-safe."""

    def __init__(
        self,
        recipe: Recipe,
        target: Target,
        launches: Sequence[Launch],
        *,
        notes: Sequence[str] = (),
        slot_count: int = 1,
        queue: cl.CommandQueue | None = None,
        stages_uploads: bool = False,
        depth: int = 1,
    ) -> None:
        """`depth` is the most frames in a stack."""
        self.device, self._depth = target.runtime.device, depth
        self.memory = "image" if target.images else "buffer"
        self.notes = list(notes)
        self._recipe, self._target, self._launches = recipe, target, launches
        self._queue, self._slot_count, self._stages_uploads = queue, slot_count, stages_uploads
        # Copying a frame to pinned memory takes one thread longer than the bus takes to move it.
        is_threaded = stages_uploads and queue is None
        self._helpers = ThreadPoolExecutor(slot_count, "vidkernel-upload") if is_threaded else None
        arguments = [argument for launch in launches for argument in launch.arguments]
        self._frame_values = list(
            dict.fromkeys(each for each in arguments if isinstance(each, FrameValue))
        )
        self._has_outputs = any(isinstance(each, Output) for each in arguments)
        self._unstored = {launch.code for launch in launches}
        self._busy: deque[tuple[Slot, DeviceWork]] = deque()
        self._idle = [self._new_slot()]

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        moment: Moment,
        wait_for: Sequence[cl.Event] = (),
        count: int = 1,
    ) -> DeviceWork:
        check_not_forked()
        device = self._target.runtime.device
        values = {value: value.at(moment) for value in self._frame_values}  # on the caller's thread
        with device_errors(device):
            while self._busy and (len(self._busy) == self._slot_count or self._busy[0][1].is_done):
                self._retire_oldest()
            slot = self._idle.pop() if self._idle else self._new_slot()
            held: list[object] = [sources, targets]
            job = partial(
                slot.enqueue, FrameWork(sources, targets, moment), values, count, wait_for, held
            )
            marker = self._helpers.submit(job) if self._helpers else job()
            work = DeviceWork(device, marker, held, is_gated=bool(wait_for))
            self._busy.append((slot, work))
            if not self._has_outputs:
                return work
            work.wait()
            contents = slot.read_outputs()
        for output, content in contents.items():
            output._deliver(content, moment)
        return work

    def finish(self) -> None:
        if is_forked():
            return
        while self._busy:
            self._retire_oldest()
        while self._idle:
            self._idle.pop().close()
        if self._helpers:
            self._helpers.shutdown()

    def _retire_oldest(self) -> None:
        slot, work = self._busy[0]
        with contextlib.suppress(Error):  # whoever waits for that frame is told
            work.wait()
            while self._unstored:
                self._target.runtime.store(self._unstored.pop())
        self._busy.popleft()
        self._idle.append(slot)

    def _new_slot(self) -> Slot:
        runtime = self._target.runtime
        # A queue each, so that one frame's upload overlaps another's download.
        queue = self._queue or cl.CommandQueue(runtime.context, runtime.device.handle)
        try:
            return Slot(
                self._recipe, self._target, self._launches, queue, self._stages_uploads, self._depth
            )
        except BuildError as error:
            raise Error(f"{runtime.device.name} can't build vidkernel's kernels: {error}") from None
