"""Runs one recipe on several frames at once. They are stacked in one buffer, so that each kernel is
launched, and CUDA hands over to OpenCL, once for them all."""

import contextlib
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from ...picture.formats import Plane
from ...picture.memory import CudaMemory, Region, lay_out
from ...plan.steps import BLOCK_BYTES, BuiltInStep, FrameWork, Moment, Recipe
from .listing import device_errors
from .runner import DeviceRunner
from .sharing import Sharing
from .start_up import is_forked

_MOST_BYTES = 512 << 20  # on the device, for all of a batch's planes

_MOST_IDLE = 16
_lock = threading.RLock()
_idle: list["DeviceBatcher"] = []


def idle_batcher(key: object) -> "DeviceBatcher | None":
    with _lock:
        return next((_idle.pop(place) for place, each in enumerate(_idle) if each.key == key), None)


def capacity_for(recipe: Recipe, wanted: int) -> int:
    _, frame_bytes = lay_out(recipe.planes, BLOCK_BYTES)
    return max(min(wanted, _MOST_BYTES // frame_bytes), 1)


class DeviceBatcher:
    """Runs a recipe on a batch of frames. With `sharing`, they may be in CUDA memory. It is not
    thread-safe."""

    def __init__(
        self,
        recipe: Recipe,
        runner: DeviceRunner,
        queue: cl.CommandQueue,
        capacity: int,
        sharing: Sharing | None,
        key: object,
    ) -> None:
        """With a `key`, `idle_batcher` finds it again when it is finished."""
        self.key = key
        self.capacity, self.memory, self.notes = capacity, runner.memory, runner.notes
        self._runner, self._queue, self._sharing = runner, queue, sharing
        self._inputs = recipe.planes[: recipe.input_count]
        self._results = [recipe.planes[number] for number in recipe.results]
        # A user's kernel has arguments that change from frame to frame.
        self._goes_together = all(isinstance(step, BuiltInStep) for step in recipe.steps)
        input_places, input_bytes = lay_out(self._inputs, BLOCK_BYTES)
        result_places, result_bytes = lay_out(self._results, 1)
        size = capacity * (input_bytes + result_bytes)
        self._block = sharing.take(size) if sharing else None
        buffer = (
            self._block.buffer
            if self._block
            else cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        )
        self._sources = [
            Region(buffer, offset, pitch, stride=input_bytes) for offset, pitch in input_places
        ]
        self._targets = [
            Region(buffer, capacity * input_bytes + offset, pitch, stride=result_bytes)
            for offset, pitch in result_places
        ]
        self._result_places = [
            (number * result_bytes + offset, pitch)
            for number in range(capacity)
            for offset, pitch in result_places
        ]

    def run(self, items: Sequence[FrameWork], stacks: Sequence[Region] = ()) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(device_errors(self._runner.device))
            if self._sharing:
                stack.enter_context(self._sharing.gpu.current())
            loads, stores = self._load_from_cuda(items), self._stores(items, stacks)
            held: list[object] = []
            try:
                with self._acquired():
                    held += self._copy_in_opencl(loads)
                    self._launch(items)
                    held += self._copy_in_opencl(stores)
            finally:
                self._queue.finish()
            self._store_to_cuda(stores)

    def finish(self) -> None:
        """Making its kernels takes longer than a short clip does, so it waits for the next like
        it."""
        if self.key is None or not self._goes_together or is_forked():
            self._release()
            return
        with _lock:
            _idle.append(self)
            while len(_idle) > _MOST_IDLE:
                _idle.pop(0)._release()

    def _release(self) -> None:
        self._runner.finish()
        if self._sharing and self._block and not is_forked():
            self._sharing.give_back(self._block)
        self._block = None

    def _load_from_cuda(self, items: Sequence[FrameWork]) -> list["_Copy"]:
        """Gives the loads that are left to OpenCL."""
        left, sharing, block = [], self._sharing, self._block
        for number, item in enumerate(items):
            for source, own, plane in zip(item.sources, self._sources, self._inputs, strict=True):
                if sharing and block and type(source.memory) is CudaMemory:
                    target = block.cuda.address + own.offset + number * own.stride
                    start = source.memory.address + source.offset
                    sharing.gpu.queue_copy(
                        start, source.pitch, target, own.pitch, plane.row_bytes, plane.height
                    )
                else:
                    left.append(_Copy(source, own.of_frame(number), plane.row_bytes, plane.height))
        if sharing and len(left) < len(items) * len(self._inputs):
            sharing.gpu.wait()
        return left

    def _stores(self, items: Sequence[FrameWork], stacks: Sequence[Region]) -> list["_Copy"]:
        if stacks and self._lie_like_the_results(stacks):
            size = stacks[0].stride
            source, target = (each[0]._replace(pitch=size) for each in (self._targets, stacks))
            return [_Copy(source, target, size, len(items))]
        if stacks:  # both have no padding, so each frame's plane can be taken for one long row
            return [
                _Copy(
                    own._replace(pitch=own.stride),
                    target._replace(pitch=target.stride),
                    plane.row_bytes * plane.height,
                    len(items),
                )
                for own, target, plane in zip(self._targets, stacks, self._results, strict=True)
            ]
        if download := self._one_download([each for item in items for each in item.targets]):
            return [download]
        return [
            _Copy(own.of_frame(number), target, plane.row_bytes, plane.height)
            for number, item in enumerate(items)
            for own, target, plane in zip(self._targets, item.targets, self._results, strict=True)
        ]

    def _lie_like_the_results(self, stacks: Sequence[Region]) -> bool:
        """With no gaps between the planes, as with most sizes that models take."""
        return stacks[0].stride == self._targets[0].stride

    def _one_download(self, targets: Sequence[Region]) -> "_Copy | None":
        """Where the targets lie on the host just as the results do here."""
        first, last = targets[0], targets[-1]
        places = [
            (target.offset - first.offset, target.pitch)
            for target in targets
            if target.memory is first.memory
        ]
        if not first.on_host or places != self._result_places[: len(targets)]:
            return None
        size = last.offset - first.offset + last.pitch * self._results[-1].height
        return _Copy(self._targets[0]._replace(pitch=size), first._replace(pitch=size), size, 1)

    def _launch(self, items: Sequence[FrameWork]) -> None:
        if self._goes_together:
            self._runner.start(self._sources, self._targets, Moment(), count=len(items))
            return
        for number, item in enumerate(items):
            sources, targets = (
                [region.of_frame(number) for region in side]
                for side in (self._sources, self._targets)
            )
            self._runner.start(sources, targets, item.moment)

    def _acquired(self) -> contextlib.AbstractContextManager[None]:
        if self._sharing and self._block:
            return self._sharing.acquired(self._block, self._queue)
        return contextlib.nullcontext()

    def _store_to_cuda(self, copies: Sequence["_Copy"]) -> None:
        if not (own := [copy for copy in copies if copy.target.on_cuda]):
            return
        assert self._sharing and self._block
        for source, target, row_bytes, rows in own:
            self._sharing.gpu.copy(
                source._replace(memory=self._block.cuda), target, row_bytes, rows
            )
        self._sharing.gpu.wait()

    def _copy_in_opencl(self, copies: Sequence["_Copy"]) -> list[cl.Event]:
        return [_enqueue(self._queue, copy) for copy in copies if not copy.target.on_cuda]


class _Copy(NamedTuple):
    """A copy of rows between two addresses."""

    source: Region
    target: Region
    row_bytes: int
    rows: int


def _enqueue(queue: cl.CommandQueue, copy: _Copy) -> cl.Event:
    source, target, row_bytes, rows = copy
    if source.pitch < 0:  # OpenCL's pitches are unsigned
        source = Region.of(np.ascontiguousarray(source.rows(Plane(row_bytes, rows, 1, 1))))
    where: dict[str, Any] = {"region": (row_bytes, rows)}
    if source.on_host or target.on_host:
        host, device = (source, target) if source.on_host else (target, source)
        where |= {"host_origin": (0, 0), "host_pitches": (host.pitch,), "is_blocking": False}
        where |= {"buffer_origin": (device.offset, 0), "buffer_pitches": (device.pitch,)}
    else:
        where |= {"src_origin": (source.offset, 0), "src_pitches": (source.pitch,)}
        where |= {"dst_origin": (target.offset, 0), "dst_pitches": (target.pitch,)}
    to, origin = (
        end.memory[end.offset :] if end.on_host else end.memory for end in (target, source)
    )
    return cl.enqueue_copy(queue, to, origin, **where)
