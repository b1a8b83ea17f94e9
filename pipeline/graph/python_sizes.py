"""Learns what sizes a chain's Python functions return, by running it on its first frames."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from ..errors import Error
from .driver import Driver
from .filter_graph import Wiring
from .frame import Frame
from .processor import Engine
from .runs import PythonRun


class _AllKnownError(Exception):
    """Stops the chain without ending its inputs, which would cut batches and neighbours short."""


def learn_sizes(
    wiring: Wiring, engine: Engine, video: Iterable[Frame], further: Sequence[Iterable[Frame]] = ()
) -> None:
    runs = [run for run in wiring.runs if isinstance(run, PythonRun)]

    def as_many_as_needed() -> Iterator[Frame]:
        for frame in video:
            yield frame
            if all(run.size for run in runs):
                raise _AllKnownError

    engine.is_on_trial = True
    try:
        with contextlib.suppress(_AllKnownError):
            deque(Driver(wiring, engine).run(as_many_as_needed(), further), 0)
    finally:
        engine.is_on_trial = False
    if not all(run.size for run in runs):
        raise Error("the chain gives no frames")
