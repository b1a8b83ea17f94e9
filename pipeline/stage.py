"""Frames in, frames out: the library's stage."""

import concurrent.futures
import contextlib
import itertools
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Self, TypeVar, overload

from av import VideoFrame

from .devices.choice import open_backend
from .errors import Error, UsageError
from .filters.parser import Chain, parse_chain
from .graph.processor import Pending, Prepared, Processor
from .graph.surface import Surface, mark_tiles, overlap, regions_in
from .picture.arrays import Array, arrays_over, picture_of_arrays, plain_picture, region_of
from .picture.description import Picture
from .picture.memory import FramePool, Region
from .plan.merging import make_plan

Result = TypeVar("Result")
Frame = TypeVar("Frame", VideoFrame, Array, Sequence[Array])

_POOLED_SURFACES = 64
_log = logging.getLogger(__name__)


class Stage:
    """Runs a chain on frames: `av.VideoFrame`s, NumPy arrays or surfaces.

    Inputs are borrowed until their result is ready, and never written. Results are the caller's,
    and outlive the stage. Calls from several threads are safe, and take turns.

    `in_flight` bounds the frames under way. With `queue`, a pyopencl command queue, the stage
    works in that queue and its context, and `device` is ignored.
    """

    def __init__(
        self,
        chain: Chain = "vflip",
        device: str | int = "auto",
        *,
        memory: str = "auto",
        in_flight: int | None = None,
        queue: Any = None,
    ) -> None:
        if in_flight is not None and in_flight < 1:
            raise UsageError("in_flight must be at least 1")
        operations = parse_chain(chain)
        self._backend = open_backend(device, memory, partial(_log.warning, "%s"), queue)
        self._processor = Processor(operations, self._backend, in_flight)
        self._start_threads()
        self._closed = False
        self._indices = itertools.count()
        self._pools: dict[Picture, FramePool] = {}
        self._surfaces: set[Surface] = set()
        self._told: set[str] = set()

    @property
    def device(self) -> str:
        """The device's name, or "numpy"."""
        return self._backend.name

    @property
    def memory(self) -> str | None:
        """What the latest frame went through: "image", "buffer" or, on NumPy, "host"."""
        return self._processor.latest.runner.memory if self._processor.latest else None

    @property
    def context(self) -> Any:
        """The pyopencl context, in which to make events and buffers. None on NumPy."""
        return self._backend.context

    def output_size(self, width: int, height: int, format: str = "yuv420p") -> tuple[int, int]:
        """The width and height that a frame of this size and format comes out with."""
        operations = self._processor.operations
        count = max((operation.input_count for operation in operations), default=1)
        output = make_plan(operations, *[plain_picture(width, height, format)] * count).output
        return output.width, output.height

    @overload
    def process(self, frame: VideoFrame, *further: VideoFrame) -> VideoFrame: ...
    @overload
    def process(
        self, frame: Array, *further: Array, format: str | None = None, time: float = 0.0
    ) -> Array: ...
    @overload
    def process(
        self,
        frame: Sequence[Array],
        *further: Sequence[Array],
        format: str | None = None,
        time: float = 0.0,
    ) -> tuple[Array, ...]: ...
    def process(
        self, frame: Any, *further: Any, format: str | None = None, time: float = 0.0
    ) -> Any:
        """The result, of the same kind as `frame`. `further` are a kernel's other inputs.

        For arrays, `format` names the pixel format where the shapes don't tell it, and `time` is
        what kernels see.
        """
        return self._start([frame, *further], format, time).result()

    def submit(
        self, frame: Frame, *further: Frame, format: str | None = None, time: float = 0.0
    ) -> Future[Frame]:
        """Like `process`, but blocks only while `in_flight` frames are under way. Callbacks run
        on a thread of the stage's."""
        return self._future(self._start([frame, *further], format, time))

    def map(
        self, frames: Iterable[Frame], *further: Iterable[Frame], format: str | None = None
    ) -> Iterator[Frame]:
        """Results in order, lazily, with up to `in_flight` frames read ahead. Of several inputs,
        one that ends repeats its last frame."""
        groups = _in_step(frames, *further)
        return self._processor.overlapped(self._start(group, format, 0.0) for group in groups)

    def surface(self, width: int, height: int, format: str = "nv12") -> Surface:
        """A surface from the stage's pool: pinned memory on a GPU. Its content is undefined."""
        picture = plain_picture(width, height, format)
        with self._turn():
            if picture not in self._pools:
                allocate = self._backend.host_memory
                self._pools[picture] = FramePool(picture.planes, allocate, _POOLED_SURFACES)
            return self._adopt(picture, self._pools[picture].take())

    def register(
        self, memory: Any, width: int, height: int, format: str = "nv12", pitch: int | None = None
    ) -> Surface:
        """A surface over the caller's memory, until `Surface.release` unregisters it.

        `memory` holds plane after plane, or is a list with one item a plane: NumPy arrays, host
        DLPack tensors, objects with the buffer protocol, or pyopencl buffers or arrays.
        """
        picture = plain_picture(width, height, format)
        with self._turn():
            others = list(self._surfaces)
            surface = self._adopt(picture, regions_in(memory, picture, pitch, self._backend))
            if any(overlap(surface, other) for other in others):
                surface.release()
                raise Error("that memory is already registered")
            for other in (surface, *others):
                mark_tiles(surface, other)
            return surface

    def process_surface(
        self,
        source: Surface,
        target: Surface,
        *,
        wait_for: Sequence[Any] | None = None,
        time: float = 0.0,
    ) -> Future[Surface]:
        """Starts work once the pyopencl events in `wait_for`, and earlier work on either surface,
        are complete. The future gives `target`. Blocks while `in_flight` frames are under way."""
        with self._turn():
            for surface in (source, target):
                if not isinstance(surface, Surface):
                    raise UsageError(f"expected a surface, not {type(surface).__name__}")
                surface._check_unmapped("process")
                if surface not in self._surfaces:
                    raise UsageError("the surface belongs to another stage")
            if source is target:
                raise UsageError("a surface can't be processed into itself")
            if any(r.on_host and not r.memory.flags.writeable for r in target._regions):
                raise UsageError("the target surface's memory is read-only")
            prepared = self._prepare((source._picture,), [*source._regions, *target._regions])
            wait_for = wait_for or ()
            self._backend.check_events(wait_for)
            if str(prepared.plan.output) != str(target._picture):
                raise UsageError(f"the target is {target._picture}, not {prepared.plan.output}")
            earlier = source._hazards(writing=False) + target._hazards(writing=True)
            events = [*wait_for, *(work.event for work in earlier if not work.is_done)]
            index = next(self._indices)
            work = prepared.runner.start(source._regions, target._regions, index, time, events)
            source._readers = [*(read for read in source._readers if not read.is_done), work]
            target._writer, target._readers = work, []
        return self._future(Pending(work, lambda: target))

    def close(self) -> None:
        """Waits for the work under way, and releases device memory and surfaces."""
        if os.getpid() != self._process:
            return  # the work and the threads are the parent's
        with self._lock:
            self._closed = True
            self._processor.close()
            for surface in list(self._surfaces):
                surface._forget()
            self._pools.clear()
        concurrent.futures.wait(self._futures.copy())
        self._waiters.shutdown(wait=False)  # the caller may be a callback on one of them

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        if os.getpid() != self._process:
            self._follow_fork()
        with self._lock:
            if self._closed:
                raise Error("the stage is closed")
            yield

    def _follow_fork(self) -> None:
        """A fork copies no threads, and may copy a lock while it is held."""
        if self.device != "numpy":
            raise Error("a stage on a device can't be used after a fork; make one in the child")
        self._start_threads()

    def _start_threads(self) -> None:
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._futures: set[Future[Any]] = set()
        # A thread for each frame in flight waits on its marker event. pyopencl's callbacks would
        # start a new thread each time, at a cost that shows at thousands of frames a second.
        self._waiters = concurrent.futures.ThreadPoolExecutor(
            self._processor.in_flight, "vidkernel-wait"
        )

    def _adopt(self, picture: Picture, regions: list[Region]) -> Surface:
        surface = Surface(picture, regions, self._surfaces.discard)
        self._surfaces.add(surface)
        return surface

    def _start(self, inputs: Sequence[Any], format_name: str | None, time: float) -> Pending[Any]:
        with self._turn():
            if not all(isinstance(frame, VideoFrame) for frame in inputs):
                return self._start_arrays(inputs, format_name, time)
            pending = self._processor.start(inputs, next(self._indices))
            self._tell()
            return pending

    def _start_arrays(
        self, inputs: Sequence[Any], format_name: str | None, time: float
    ) -> Pending[Any]:
        planes = [frame if isinstance(frame, list | tuple) else [frame] for frame in inputs]
        prepared = self._prepare(tuple(picture_of_arrays(each, format_name) for each in planes))
        sources = [region_of(array) for each in planes for array in each]
        targets = prepared.array_pool.take()
        work = prepared.runner.start(sources, targets, next(self._indices), time)
        results = arrays_over(targets, prepared.plan.output)
        if planes[0] is inputs[0] or len(results) > 1:
            return Pending(work, lambda: results)
        keeps_axis = inputs[0].ndim > results[0].ndim and inputs[0].shape[2] == 1
        return Pending(work, lambda: results[0][..., None] if keeps_axis else results[0])

    def _prepare(self, pictures: tuple[Picture, ...], surfaces: Sequence[Region] = ()) -> Prepared:
        prepared = self._processor.prepare(pictures, surfaces)
        if prepared.plan.inputs != pictures:
            raise UsageError(f"{pictures[0].format.name} can only be flipped, turned and cropped")
        self._tell()
        return prepared

    def _tell(self) -> None:
        if prepared := self._processor.latest:
            for message in (*prepared.plan.losses, *prepared.runner.notes):
                if message not in self._told:
                    self._told.add(message)
                    _log.warning("%s", message)

    def _future(self, pending: Pending[Result]) -> Future[Result]:
        with self._turn():
            future = self._waiters.submit(pending.result)
            self._futures.add(future)
        future.add_done_callback(self._futures.discard)
        return future


def _in_step(*inputs: Iterable[Any]) -> Iterator[list[Any]]:
    ended = object()
    group = [ended] * len(inputs)
    for news in itertools.zip_longest(*inputs, fillvalue=ended):
        group = [old if new is ended else new for old, new in zip(group, news, strict=True)]
        if any(frame is ended for frame in group):
            raise UsageError("one of the inputs has no frames")
        yield group
