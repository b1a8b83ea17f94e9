"""The step that scales."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..picture.formats import Plane, ceil_div
from .steps import (
    TRIAL_SIZES,
    BuiltInStep,
    PlaneArgument,
    Program,
    Recipe,
    Samples,
    StepArgument,
    Table,
    ints,
)
from .taps import WEIGHT_BITS, Taps

# (peak, shift) by a sample's bytes: 8 bits; then 16, 10, and 10 at the top of 16.
TRIAL_LEVELS = {1: [(255, 0)], 2: [(65535, 0), (1023, 0), (1023, 6)]}


@dataclass(frozen=True, kw_only=True)
class Resample(BuiltInStep):
    """Makes each row a weighted sum of source rows. Columns are scaled as rows, transposed."""

    taps: Taps
    peak: int
    shift: int

    def compute(self, sources: Sequence[Samples], target: Samples) -> None:
        rows, weights = self.taps.table()
        total = np.full(target.shape, 1 << (WEIGHT_BITS + self.shift - 1), np.int32)
        for tap in range(rows.shape[1]):
            total += sources[0][rows[:, tap]] * weights[:, tap, None, None]
        target[:] = (total >> (WEIGHT_BITS + self.shift)).clip(0, self.peak) << self.shift

    def program(self, planes: Sequence[Plane]) -> Program:
        macros = {"SAMPLE_BYTES": planes[self.target].sample_bytes, "WEIGHT_BITS": WEIGHT_BITS}
        return Program("resample.cl", "resample", macros)

    def arguments(self, planes: Sequence[Plane]) -> list[StepArgument]:
        rows, weights = self.taps.table()
        return [
            *map(PlaneArgument, [self.target, *self.sources]),
            Table(np.dstack([rows, weights]).astype(np.int16).tobytes()),
            *map(ints, [rows.shape[1], self.peak, self.shift]),
        ]

    def items(self, target: Plane, runs: int) -> tuple[int, int]:
        return ceil_div(target.width * target.channels, 16 * runs), target.height

    def trials(self, planes: Sequence[Plane]) -> Iterator[Recipe]:
        plane = planes[self.target]
        ways = [(11, "lanczos"), (50, "bicubic"), (23, "nearest")]
        cases = itertools.product(TRIAL_SIZES, ways, TRIAL_LEVELS[plane.sample_bytes])
        for (width, height), (new_height, method), (peak, shift) in cases:
            taps = Taps(height, new_height, first=0.25, step=height / new_height, method=method)
            step = replace(self, taps=taps, peak=peak, shift=shift)
            source, target = plane.resized(width, height), plane.resized(width, new_height)
            yield Recipe.of_step(step, [source], target)
