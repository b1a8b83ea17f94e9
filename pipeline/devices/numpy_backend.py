"""The reference as a back end, for when no device works."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..picture.memory import Bytes, Region, aligned_bytes
from ..plan.steps import Moment, Recipe
from ..plan.user_step import Custom
from . import reference
from .backend import DONE, Runner, Work

if TYPE_CHECKING:
    from .opencl.handles import Buffer, Event


class NumPyBackend:
    """Runs plans on the host, with no device."""

    name = "numpy"
    is_gpu = False
    context = None
    nvidia_gpu = None

    def host_memory(self, size: int) -> Bytes:
        return aligned_bytes(size)

    def runner(self, recipe: Recipe, slot_count: int, surfaces: Sequence[Region] = ()) -> Runner:
        return _NumPyRunner(recipe)

    def why_no_sharing(self) -> str:
        return "the filters run on NumPy"

    def batcher(self, recipe: Recipe, capacity: int, with_cuda: bool) -> None:
        return None

    def device_memory(self, size: int) -> None:
        return None

    def locate_buffer(self, buffer: object) -> "tuple[Buffer, int, int]":
        raise UsageError("a stage on NumPy can't use OpenCL buffers")

    def check_events(self, events: "Sequence[Event]") -> None:
        if events:
            raise UsageError("a stage on NumPy can't wait for OpenCL events")


class _NumPyRunner:
    """Does each frame's work at once."""

    memory = "host"

    def __init__(self, recipe: Recipe) -> None:
        for step in recipe.steps:
            if isinstance(step, Custom):
                raise step.needs_a_device()
        self.notes: list[str] = []
        self._recipe = recipe

    def start(
        self,
        sources: Sequence[Region],
        targets: Sequence[Region],
        moment: Moment,
        wait_for: "Sequence[Event]" = (),
    ) -> Work:
        recipe = self._recipe
        read = [*map(Region.rows, sources, recipe.planes)]
        results = [recipe.planes[number] for number in recipe.results]
        reference.run(recipe, read, [*map(Region.rows, targets, results)])
        return DONE

    def finish(self) -> None:
        """Nothing is ever in flight."""
