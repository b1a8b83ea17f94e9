"""Makes a negative, as FFmpeg's filter does."""

from dataclasses import dataclass

from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ...plan.sample_step import SampleStep
from ...plan.steps import Samples
from ..registry import BuiltIn


class NegateStep(SampleStep):
    """Subtracts each sample from white."""

    kernel = "negate"

    def changed(self, samples: Samples) -> Samples:
        return self.peak - samples


@dataclass(frozen=True)
class Negate(DeviceOperation):
    """Makes a negative of the picture."""

    def apply(self, canvas: Canvas) -> None:
        canvas.change_samples(NegateStep, "YUVRGB")


FILTER = BuiltIn(make=Negate, summary="Makes a negative, and keeps alpha.", example="negate")
