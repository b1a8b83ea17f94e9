"""The step that looks colours up in a table. It is all in whole numbers, so every device agrees."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..picture.formats import Plane, ceil_div
from .dither import DITHER_BITS, dither_thresholds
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

FRACTION_BITS = 14  # of a place between two of the table's nodes
VALUE_BITS = 16
SHAPER_STEPS = 1 << 14
_ROWS_AT_ONCE = 64


class Tables(Protocol):
    """The tables of a lookup. Baked only when they are needed, since planning happens several times
    over."""

    @property
    def size(self) -> int:
        """Nodes a side."""

    @property
    def is_shaped(self) -> bool: ...

    def values(self, components: str) -> NDArray[np.uint16]:
        """Nodes x components, with red changing fastest."""

    def shaper(self) -> NDArray[np.int32]:
        """For each axis, the place in the table of each of `SHAPER_STEPS` + 1 values."""


class Sampling(NamedTuple):
    """How the sources' grids lie to the target's. Each pair is across, then down."""

    down: tuple[bool, bool]  # the first source has twice the samples
    up: tuple[bool, bool]  # the others have half
    site: tuple[int, int]  # of a chroma sample, in halves of a luma sample


@dataclass(frozen=True, kw_only=True)
class Lookup(BuiltInStep):
    """Looks colours up in a 3D table. Takes three components, from three planes or from two, and
    writes `components`."""

    tables: Tables
    components: str
    sampling: Sampling
    # From the three sources, at 16 times their value, to each axis: three weights and a bias.
    matrix: tuple[tuple[int, ...], ...]
    weight_bits: int
    source_shift: int
    source_peak: int
    depth: int
    shift: int
    dithers: bool

    @property
    def _last_place(self) -> int:
        return SHAPER_STEPS if self.tables.is_shaped else last_place_in(self.tables.size)

    def compute(self, sources: Sequence[Samples], target: Samples) -> None:
        height, width, _ = target.shape
        first, *others = [channel for source in sources for channel in np.moveaxis(source, 2, 0)]
        for axis, length in ((1, width), (0, height)):
            down, up, site = (each[1 - axis] for each in self.sampling)
            first = _halved(first, axis, length, site) if down else 4 * first.astype(np.int32)
            others = [
                _doubled(each, axis, length, site) if up else 4 * each.astype(np.int32)
                for each in others
            ]
        inputs = np.minimum(np.dstack([first, *others]) >> self.source_shift, self.source_peak)
        spare = FRACTION_BITS + VALUE_BITS - self.depth
        rounding = dither_thresholds(height, width) if self.dithers else np.full((height, 1, 1), 64)
        for top in range(0, height, _ROWS_AT_ONCE):
            rows = slice(top, top + _ROWS_AT_ONCE)
            total = self._interpolated(inputs[rows]) + (rounding[rows] << (spare - DITHER_BITS))
            target[rows] = (total >> spare).clip(0, (1 << self.depth) - 1) << self.shift

    def _interpolated(self, inputs: Samples) -> Samples:
        matrix, size = np.array(self.matrix), self.tables.size
        places = ((inputs @ matrix[:, :3].T + matrix[:, 3]) >> self.weight_bits).clip(
            0, self._last_place
        )
        if self.tables.is_shaped:
            places = self.tables.shaper()[np.arange(3), places]
        cells, fractions = np.divmod(places, 1 << FRACTION_BITS)
        return tetrahedral(
            self.tables.values(self.components), size, cells, fractions, 1 << FRACTION_BITS
        )

    def program(self, planes: Sequence[Plane]) -> Program:
        (down_x, down_y), (up_x, up_y), (site_x, site_y) = self.sampling
        macros = {
            "SOURCE_BYTES": planes[self.sources[0]].sample_bytes,
            "SAMPLE_BYTES": planes[self.target].sample_bytes,
            "CHANNELS": len(self.components),
            "PAIRS": len(self.sources) == 2,
            "DOWN_X": down_x,
            "DOWN_Y": down_y,
            "UP_X": up_x,
            "UP_Y": up_y,
            "SITE_X": site_x * (down_x or up_x),
            "SITE_Y": site_y * (down_y or up_y),
            "SHAPED": self.tables.is_shaped,
            "DITHERS": self.dithers,
            "FRACTION_BITS": FRACTION_BITS,
        }
        return Program("lookup.cl", "lookup", {name: int(value) for name, value in macros.items()})

    def arguments(self, planes: Sequence[Plane]) -> list[StepArgument]:
        values, tables = self.tables.values(self.components), self.tables
        padded = np.pad(values, ((0, 0), (0, 1))) if len(self.components) == 3 else values
        numbers = [
            self.source_shift,
            self.source_peak,
            self.weight_bits,
            self._last_place,
            tables.size,
        ]
        return [
            *map(PlaneArgument, [self.target, *self.sources, self.sources[-1]][:4]),
            Table(padded.tobytes()),
            Table(tables.shaper().tobytes() if tables.is_shaped else ints(0)),
            *(ints(*row) for row in self.matrix),
            *map(ints, [*numbers, VALUE_BITS - self.depth, (1 << self.depth) - 1, self.shift]),
        ]

    def items(self, target: Plane, runs: int) -> tuple[int, int]:
        return ceil_div(target.width, 16 * runs), target.height

    def trials(self, planes: Sequence[Plane]) -> Iterator[Recipe]:
        down, up, _ = self.sampling
        for size in (*TRIAL_SIZES, (64, 4)):
            fine = [
                2 * side - side % 2 if halves else side
                for side, halves in zip(size, down, strict=True)
            ]
            coarse = [
                ceil_div(side, 2) if doubles else side
                for side, doubles in zip(size, up, strict=True)
            ]
            first, *others = (planes[number] for number in self.sources)
            sources = [first.resized(*fine), *(other.resized(*coarse) for other in others)]
            step = replace(self, tables=_Noise(self.tables.size, self.tables.is_shaped))
            yield Recipe.of_step(step, sources, planes[self.target].resized(*size))


def last_place_in(size: int) -> int:
    """Just short of the last node, so that every place has a cell."""
    return ((size - 1) << FRACTION_BITS) - 1


def tetrahedral(
    table: Samples, size: int, cells: Samples, fractions: Samples, one: float
) -> Samples:
    """Walks from a cell's first corner to its last, along the axes in the order of their
    fractions."""
    strides = np.array([1, size, size * size])
    order = np.argsort(-fractions, axis=-1)
    ordered = np.take_along_axis(fractions, order, axis=-1)
    weights = -np.diff(ordered, axis=-1, prepend=one, append=0)
    corner = cells @ strides
    total = table[corner] * weights[..., :1]
    for step in range(3):
        corner = corner + strides[order[..., step]]
        total += table[corner] * weights[..., step + 1, None]
    result: Samples = total
    return result


def _taken(samples: Samples, axis: int, places: Samples) -> Samples:
    taken: Samples = np.take(samples, places, axis, mode="clip").astype(np.int32)
    return taken


def _halved(samples: Samples, axis: int, length: int, site: int) -> Samples:
    before, on, after = [(1, 2, 1), (0, 2, 2), (0, 0, 4)][site]
    even = 2 * np.arange(length)
    parts = [_taken(samples, axis, even + offset) for offset in (-1, 0, 1)]
    result: Samples = before * parts[0] + on * parts[1] + after * parts[2]
    return result


def _doubled(samples: Samples, axis: int, length: int, site: int) -> Samples:
    own, is_odd = np.divmod(np.arange(length), 2)
    weight = np.expand_dims(np.where(is_odd, 2 - site, site), 1 - axis).astype(np.int32)
    near, far = _taken(samples, axis, own), _taken(samples, axis, own + 2 * is_odd - 1)
    result: Samples = 4 * near + weight * (far - near)
    return result


class _Noise(NamedTuple):
    """Tables in which any wrong node shows."""

    size: int
    is_shaped: bool

    def values(self, components: str) -> NDArray[np.uint16]:
        return np.random.default_rng(2).integers(
            0, 1 << VALUE_BITS, (self.size**3, len(components)), np.uint16
        )

    def shaper(self) -> NDArray[np.int32]:
        return np.random.default_rng(3).integers(
            0, last_place_in(self.size), (3, SHAPER_STEPS + 1), np.int32
        )
