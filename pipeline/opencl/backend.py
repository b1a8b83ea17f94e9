"""Runs plans on an OpenCL device, several frames at a time."""

import contextlib
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import pyopencl as cl

from ..errors import Error, UsageError
from ..picture.memory import Bytes, Region
from ..picture.steps import Custom, Mix, Plan, Remap, Resample
from . import custom, launches
from .devices import Device, device_errors
from .launches import BLOCK_BYTES, Launch, Target
from .runtime import BuildError, Runtime
from .slot import Slot

_CONTEXT: Any = cl.event_info.CONTEXT


class DeviceWork:
    """One frame's work. It holds the frame's memory and events until the marker completes."""

    def __init__(
        self, device: Device, marker: "cl.Event | Future[cl.Event]", held: list[Any]
    ) -> None:
        self._device, self._marker, self._held = device, marker, held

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
            with device_errors(self._device):
                self.event.wait()
            self._held = []


class DeviceRunner:
    """One plan on one device. With every slot busy, `start` waits for the oldest."""

    def __init__(
        self,
        plan: Plan,
        target: Target,
        slot_count: int,
        queue: cl.CommandQueue | None,
        stages_uploads: bool,
    ) -> None:
        self.memory = "image" if target.images else "buffer"
        self.notes: list[str] = []
        self._plan, self._target, self._queue = plan, target, queue
        self._slot_count, self._stages_uploads = slot_count, stages_uploads
        # Copying a frame to pinned memory takes one thread longer than the bus takes to move it.
        is_threaded = stages_uploads and queue is None
        self._helpers = ThreadPoolExecutor(slot_count, "vidkernel-upload") if is_threaded else None
        self._launches: list[Launch] = []
        self._busy: deque[tuple[Slot, DeviceWork]] = deque()
        for step in plan.steps:
            match step:
                case Remap():
                    self._launches.append(launches.remap(step, target))
                case Resample():
                    self._launches.append(launches.resample(step, target))
                case Mix():
                    self._launches.append(launches.mix(step, target))
                case Custom():
                    made, note = custom.launches(step, target)
                    self._launches += made
                    if note and note not in self.notes:
                        self.notes.append(note)
        self._idle = [self._new_slot()]

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        index: int,
        time: float,
        wait_for: Sequence[Any] = (),
    ) -> DeviceWork:
        device = self._target.runtime.device
        with device_errors(device):
            while self._busy and (len(self._busy) == self._slot_count or self._busy[0][1].is_done):
                self._retire_oldest()
            slot = self._idle.pop() if self._idle else self._new_slot()
            held: list[Any] = [sources, targets]
            job = partial(slot.enqueue, sources, targets, index, time, wait_for, held)
            work = DeviceWork(device, self._helpers.submit(job) if self._helpers else job(), held)
            self._busy.append((slot, work))
            return work

    def finish(self) -> None:
        while self._busy:
            self._retire_oldest()
        if self._helpers:
            self._helpers.shutdown()

    def _retire_oldest(self) -> None:
        slot, work = self._busy[0]
        with contextlib.suppress(Error):  # whoever waits for that frame is told
            work.wait()
        self._busy.popleft()
        self._idle.append(slot)

    def _new_slot(self) -> Slot:
        runtime = self._target.runtime
        # A queue each, so that one frame's upload overlaps another's download.
        queue = self._queue or cl.CommandQueue(runtime.context, runtime.device.handle)
        try:
            return Slot(self._plan, self._target, self._launches, queue, self._stages_uploads)
        except BuildError as error:
            raise Error(f"{runtime.device.name} can't build vidkernel's kernels: {error}") from None


class DeviceBackend:
    def __init__(self, runtime: Runtime, memory: str, queue: cl.CommandQueue | None = None) -> None:
        self.name = runtime.device.name
        self.is_gpu = runtime.device.kind == "gpu"
        self._runtime, self._memory, self._queue = runtime, memory, queue
        if memory == "image" and not runtime.device.has_images:
            raise Error(f"{self.name} has no images; use memory 'buffer' or 'auto'")

    @classmethod
    def on_queue(cls, queue: Any, memory: str) -> "DeviceBackend":
        if not isinstance(queue, cl.CommandQueue):
            raise UsageError(f"queue must be a pyopencl.CommandQueue, not {type(queue).__name__}")
        if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise UsageError("the queue must run its commands in order")
        return cls(Runtime(Device.of(queue.device), queue.context), memory, queue)

    @property
    def context(self) -> cl.Context:
        return self._runtime.context

    def host_memory(self, size: int) -> Bytes:
        return self._runtime.host_memory(size)

    def runner(self, plan: Plan, slot_count: int, surfaces: Sequence[Region] = ()) -> DeviceRunner:
        device = self._runtime.device
        with device_errors(device):
            target = Target(self._runtime, plan.planes, self._uses_images(plan, surfaces))
            # Surfaces go as they are: they may be pinned, or not yet written when we queue them.
            stages_uploads = not surfaces and not device.shares_host_memory
            return DeviceRunner(plan, target, slot_count, self._queue, stages_uploads)

    def locate_buffer(self, buffer: Any) -> tuple[Any, int, int]:
        """A caller's buffer or pyopencl array as (buffer, first byte, end)."""
        start, end = 0, getattr(buffer, "size", 0)
        if hasattr(buffer, "base_data") and buffer.flags.c_contiguous:
            buffer, start, end = buffer.base_data, buffer.offset, buffer.offset + buffer.nbytes
        if not isinstance(buffer, cl.MemoryObjectHolder) or isinstance(buffer, cl.Image):
            raise UsageError("device memory must be a pyopencl buffer or contiguous array")
        if buffer.context != self.context:
            raise UsageError("the buffer belongs to another context; give the stage your queue")
        return buffer, start, end

    def check_events(self, events: Sequence[Any]) -> None:
        for event in events:
            if not isinstance(event, cl.Event) or event.get_info(_CONTEXT) != self.context:
                raise UsageError("wait_for takes pyopencl events of the stage's own context")

    def _uses_images(self, plan: Plan, surfaces: Sequence[Region]) -> bool:
        device = self._runtime.device
        if not all(region.on_host for region in surfaces):
            return False  # the caller's buffers are worked on where they are
        if self._memory == "buffer" or not device.has_images:
            return False
        fits = all(
            plane.row_bytes <= device.handle.image2d_max_width * BLOCK_BYTES
            and plane.height <= device.handle.image2d_max_height
            for plane in plan.planes
        )
        if self._memory == "image":
            if not fits:
                raise Error(f"the picture is too large for images on {self.name}; use buffers")
            return True
        would_copy = bool(surfaces) and device.shares_host_memory
        return fits and device.usual_memory == "image" and not would_copy
