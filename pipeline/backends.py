"""What a stage needs from a back end, and the NumPy one for when no device works."""

import threading
from collections.abc import Sequence
from typing import Any, Protocol

from .errors import UsageError, unknown
from .picture import reference
from .picture.memory import Bytes, Region, aligned_bytes
from .picture.steps import Plan

MEMORY_KINDS = ("auto", "image", "buffer")


class Work(Protocol):
    @property
    def event(self) -> Any: ...
    @property
    def is_done(self) -> bool: ...
    def wait(self) -> None: ...


class Runner(Protocol):
    memory: str
    notes: list[str]

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        index: int,
        time: float,
        wait_for: Sequence[Any] = (),
    ) -> Work: ...
    def finish(self) -> None: ...


class Backend(Protocol):
    name: str
    is_gpu: bool

    @property
    def context(self) -> Any: ...
    def host_memory(self, size: int) -> Bytes: ...
    def runner(self, plan: Plan, slot_count: int, surfaces: Sequence[Region] = ()) -> Runner: ...
    def locate_buffer(self, buffer: Any) -> tuple[Any, int, int]: ...
    def check_events(self, events: Sequence[Any]) -> None: ...


def open_backend(device: str | int, memory: str, queue: Any = None) -> tuple[Backend, str | None]:
    """The back end, and a warning if `auto` had to settle for NumPy."""
    if memory not in MEMORY_KINDS:
        raise unknown("kind of memory", memory, MEMORY_KINDS)
    if device == "numpy" and queue is None:
        return NumPyBackend(), None
    from .opencl import selection
    from .opencl.backend import DeviceBackend
    from .opencl.runtime import open_runtime

    if queue is not None:
        return DeviceBackend.on_queue(queue, memory), None
    try:
        return DeviceBackend(open_runtime(selection.choose(str(device), memory)), memory), None
    except selection.NoWorkingDeviceError as error:
        if device != "auto":
            raise
        return NumPyBackend(), f"running on NumPy, which is slower: {error}"


def start_loading(device: str) -> None:
    """Loads the OpenCL runtimes in the background, while the caller opens its files."""

    def load() -> None:
        from .opencl.devices import list_devices

        list_devices()

    if device != "numpy":
        threading.Thread(target=load, name="vidkernel-load").start()


class NumPyBackend:
    name = "numpy"
    is_gpu = False
    context = None

    def host_memory(self, size: int) -> Bytes:
        return aligned_bytes(size)

    def runner(self, plan: Plan, slot_count: int, surfaces: Sequence[Region] = ()) -> Runner:
        return _NumPyRunner(plan)

    def locate_buffer(self, buffer: Any) -> tuple[Any, int, int]:
        raise UsageError("a stage on NumPy can't use OpenCL buffers")

    def check_events(self, events: Sequence[Any]) -> None:
        if events:
            raise UsageError("a stage on NumPy can't wait for OpenCL events")


class _NumPyRunner:
    memory = "host"

    def __init__(self, plan: Plan) -> None:
        reference.check_runs(plan)
        self.notes: list[str] = []
        self._plan = plan

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        index: int,
        time: float,
        wait_for: Sequence[Any] = (),
    ) -> Work:
        plan = self._plan
        read = [*map(Region.rows, sources, plan.planes)]
        reference.run(plan, read, [*map(Region.rows, targets, plan.output.planes)])
        return _Done()

    def finish(self) -> None:
        """Nothing is ever in flight."""


class _Done:
    event = None
    is_done = True

    def wait(self) -> None:
        """The work was done when it was started."""
