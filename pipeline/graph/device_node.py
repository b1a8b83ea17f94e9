"""The node that runs built-in filters and kernels."""

from collections.abc import Iterator, Sequence

from .frame import Frame
from .node import Output
from .pairing import Pairing
from .processor import Engine
from .runs import DeviceRun


class DeviceNode:
    def __init__(self, run: DeviceRun, engine: Engine) -> None:
        self._engine, self._processor = engine, engine.processor(run)
        self._pairing = Pairing(len(run.inputs) - 1) if len(run.inputs) > 1 else None
        self._gathered: list[Sequence[Frame]] = []

    def take(self, pad: int, frame: Frame | None) -> Iterator[Output]:
        for group in (
            self._pairing.take(pad, frame) if self._pairing else [[frame] if frame else None]
        ):
            if group and self._processor.is_for_cuda(group):
                self._gathered.append(group)
                if len(self._gathered) >= self._engine.batch_frames:
                    yield from self._run_gathered()
            else:
                yield from self._run_gathered()
                yield 0, self._processor.start(group) if group else None

    def _run_gathered(self) -> list[Output]:
        groups, self._gathered = self._gathered, []
        return [(0, result) for result in self._processor.run_together(groups)] if groups else []
