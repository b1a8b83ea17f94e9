"""What a chain needs from a back end."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol

from ..picture.memory import Bytes, Region
from ..plan.steps import Recipe

if TYPE_CHECKING:
    from .opencl.handles import Buffer, Context, Event

MEMORY_KINDS = ("auto", "image", "buffer")


class Work(Protocol):
    @property
    def event(self) -> "Event | None": ...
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
        wait_for: "Sequence[Event]" = (),
    ) -> Work: ...
    def finish(self) -> None: ...


class Backend(Protocol):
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
    def locate_buffer(self, buffer: object) -> "tuple[Buffer, int, int]": ...
    def check_events(self, events: "Sequence[Event]") -> None: ...
