"""What a chain needs from a back end."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from ..picture.memory import Bytes, Region
from ..plan.steps import FrameWork, Moment, Recipe

if TYPE_CHECKING:
    from .opencl.handles import Buffer, Context, Event

MEMORY_KINDS = ("auto", "image", "buffer")


class Work(Protocol):
    """One frame's work, which may still be under way."""

    @property
    def event(self) -> "Event | None": ...
    @property
    def is_done(self) -> bool: ...
    def wait(self) -> None: ...


class Batcher(Protocol):
    """Runs a recipe on several frames in one launch."""

    capacity: int
    memory: str
    notes: list[str]

    def run(self, items: Sequence[FrameWork], stacks: Sequence[Region] = ()) -> None:
        """Waits for the results. With `stacks`, those take the place of the items' targets."""

    def finish(self) -> None: ...


class Runner(Protocol):
    """Runs a recipe on one frame after another."""

    memory: str
    notes: list[str]

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        moment: Moment,
        wait_for: "Sequence[Event]" = (),
    ) -> Work: ...
    def finish(self) -> None: ...


class Backend(Protocol):
    """What runs plans: an OpenCL device, or NumPy."""

    @property
    def name(self) -> str: ...
    @property
    def is_gpu(self) -> bool: ...
    @property
    def context(self) -> "Context | None": ...
    @property
    def nvidia_gpu(self) -> Callable[[], int] | None: ...
    def host_memory(self, size: int) -> Bytes: ...
    def runner(
        self, recipe: Recipe, slot_count: int, surfaces: Sequence[Region] = ()
    ) -> Runner: ...
    def why_no_sharing(self) -> str:
        """Why CUDA's frames have to go through the host. Empty if they needn't."""

    def batcher(self, recipe: Recipe, capacity: int, with_cuda: bool) -> Batcher | None:
        """None where that would take frames through the host all the same."""

    def device_memory(self, size: int) -> "Buffer | None":
        """None where the host's memory is as near."""

    def locate_buffer(self, buffer: object) -> "tuple[Buffer, int, int]": ...
    def check_events(self, events: "Sequence[Event]") -> None: ...


class _Done:
    """Work that is already complete."""

    event = None
    is_done = True

    def wait(self) -> None:
        """The work was done when it was started."""


DONE = _Done()
