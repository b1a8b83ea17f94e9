"""The step that changes depth, range and matrix."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..picture.formats import Plane
from .dither import DITHER_BITS, dither_thresholds
from .resample import TRIAL_LEVELS
from .steps import BuiltInStep, PlaneArgument, Program, Recipe, Samples, StepArgument, ints

MIX_BITS = 24

_KERNEL_SOURCES = 3


@dataclass(frozen=True, kw_only=True)
class Mix(BuiltInStep):
    """Makes each sample a weighted sum of the same sample in up to three planes, plus a bias."""

    weights: tuple[int, ...]
    bias: int
    source_shift: int
    peak: int
    shift: int
    dithers: bool = False

    def compute(self, sources: Sequence[Samples], target: Samples) -> None:
        total = np.full(target.shape, self.bias, np.int64)
        if self.dithers:
            total += (dither_thresholds(*target.shape[:2]) - 64) << (MIX_BITS - DITHER_BITS)
        for source, weight in zip(sources, self.weights, strict=True):
            total += (source >> self.source_shift).astype(np.int64) * weight
        target[:] = (total >> MIX_BITS).clip(0, self.peak) << self.shift

    def program(self, planes: Sequence[Plane]) -> Program:
        macros = {
            "TERMS": len(self.sources),
            "SOURCE_BYTES": self._source_bytes(planes),
            "SAMPLE_BYTES": planes[self.target].sample_bytes,
            "MIX_BITS": MIX_BITS,
            "DITHERS": int(self.dithers),
        }
        return Program("mix.cl", "mix_planes", macros)

    def arguments(self, planes: Sequence[Plane]) -> list[StepArgument]:
        sources = (self.sources * _KERNEL_SOURCES)[:_KERNEL_SOURCES]
        weights = (*self.weights, 0, 0, 0)[:_KERNEL_SOURCES]
        return [
            *map(PlaneArgument, [self.target, *sources]),
            struct.pack("4q", *weights, self.bias),
            *map(ints, [self.source_shift, self.peak, self.shift]),
        ]

    def trials(self, planes: Sequence[Plane]) -> Iterator[Recipe]:
        # These shares take the sum past both ends of the range.
        shares, offset = (1.4, -0.6, 0.3)[: len(self.sources)], -0.2 if self.sources else 0.7
        for source_peak, source_shift in TRIAL_LEVELS[self._source_bytes(planes)]:
            for peak, shift in TRIAL_LEVELS[planes[self.target].sample_bytes]:
                one = peak << MIX_BITS
                variant = replace(
                    self,
                    weights=tuple(round(share * one / source_peak) for share in shares),
                    bias=round(offset * one),
                    source_shift=source_shift,
                    peak=peak,
                    shift=shift,
                )
                yield from BuiltInStep.trials(variant, planes)

    def _source_bytes(self, planes: Sequence[Plane]) -> int:
        return planes[self.sources[0] if self.sources else self.target].sample_bytes
