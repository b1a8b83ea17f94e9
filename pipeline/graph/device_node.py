"""The node that runs built-in filters and kernels."""

from collections.abc import Iterator

from .frame import Frame
from .node import Output
from .pairing import Pairing
from .processor import Processor
from .runs import DeviceRun


class DeviceNode:
    def __init__(self, run: DeviceRun, processor: Processor) -> None:
        self._processor = processor
        self._pairing = Pairing(len(run.inputs) - 1) if len(run.inputs) > 1 else None

    def take(self, pad: int, frame: Frame | None) -> Iterator[Output]:
        if self._pairing is None:
            yield 0, frame and self._processor.start([frame])
            return
        for group in self._pairing.take(pad, frame):
            yield 0, self._processor.start(group) if group else None
