"""A run is a stretch of a chain that one node does: on the device, or in one of FFmpeg's graphs.
Each says what it makes of its streams before any frame is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from ..picture.description import Stream
from ..plan.merging import make_plan
from ..plan.operation import DeviceOperation
from .ports import Port


class Outcome(NamedTuple):
    streams: tuple[Stream, ...]
    losses: tuple[str, ...] = ()
    revisions: tuple[str, ...] = ()
    passes: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceRun:
    operations: tuple[DeviceOperation, ...]
    inputs: tuple[Port, ...]
    is_optional: bool  # frames that it wouldn't change may go past it
    feeds: Literal["caller", "device", "host"] = (
        "caller"  # who takes its results, and so where they go
    )

    def describe(self, streams: Sequence[Stream]) -> Outcome:
        plan = make_plan(self.operations, *(stream.picture for stream in streams))
        is_skipped = self.is_optional and plan.changes_nothing
        return Outcome(
            streams=(Stream(plan.output, streams[0].clock),),
            losses=plan.losses,
            revisions=plan.revisions,
            passes=0 if is_skipped else plan.recipe.passes,
        )


class Run(Protocol):
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    def describe(self, streams: Sequence[Stream]) -> Outcome: ...
