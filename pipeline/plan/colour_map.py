"""A function from colours to colours, and a run of them baked into one table."""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..picture.colour import levels, rgb_to_yuv
from ..picture.description import Picture
from ..picture.formats import ceil_div
from .lookup import SHAPER_STEPS, VALUE_BITS, last_place_in
from .taps import Floats

_LEAST_JOINT_SIZE = 65


class Grid(NamedTuple):
    """Where a function wants its table's nodes: evenly from `low` to `high`, on each axis."""

    size: int
    low: tuple[float, ...] = (0.0, 0.0, 0.0)
    high: tuple[float, ...] = (1.0, 1.0, 1.0)

    def nodes(self, size: int) -> Floats:
        """With red changing fastest."""
        blue, green, red = np.indices((size, size, size)).reshape(3, -1) / (size - 1)
        shares = np.stack([red, green, blue], axis=1)
        nodes: Floats = shares * np.subtract(self.high, self.low) + self.low
        return nodes

    def share_of(self, colours: Floats) -> Floats:
        """How far along each axis."""
        shares: Floats = (colours - self.low) / np.subtract(self.high, self.low)
        return shares.clip(0, 1)


class ColourMap(ABC):
    """A function of one colour. Takes and gives non-linear RGB, as colours x 3, on which 0 is black
    and 1 is white. A subclass is frozen and hashable."""

    @property
    @abstractmethod
    def grid(self) -> Grid: ...

    @abstractmethod
    def mapped(self, colours: Floats) -> Floats:
        """Of colours that `shaped` has been applied to."""

    @property
    def shaper_grid(self) -> Grid | None:
        """The range of a curve that each channel goes through first, if there is one."""
        return None

    def shaped(self, colours: Floats) -> Floats:
        return colours


@dataclass(frozen=True)
class Baked:
    """Several colour maps as one lookup table. Only the first map may have a shaper. The values are
    those of a picture like `target`."""

    maps: tuple[ColourMap, ...]
    target: Picture

    @property
    def size(self) -> int:
        """The first map's own nodes stay nodes, so that it loses nothing."""
        cells = self.maps[0].grid.size - 1
        return 1 + cells * (ceil_div(_LEAST_JOINT_SIZE - 1, cells) if self.maps[1:] else 1)

    @property
    def is_shaped(self) -> bool:
        return self.maps[0].shaper_grid is not None

    def values(self, components: str) -> NDArray[np.uint16]:
        return _values(self, components)

    def shaper(self) -> NDArray[np.int32]:
        first = self.maps[0]
        assert first.shaper_grid
        _, low, high = first.shaper_grid
        shares = first.grid.share_of(first.shaped(np.linspace(low, high, SHAPER_STEPS + 1)))
        return np.rint(shares.T * last_place_in(self.size)).astype(np.int32, order="C")


@functools.lru_cache(maxsize=8)
def _values(baked: Baked, components: str) -> NDArray[np.uint16]:
    colours, target = _colours(baked.maps, baked.size), baked.target
    is_rgb = target.format.is_rgb
    columns = []
    for name in components:
        share = (
            colours[:, "RGB".index(name)]
            if is_rgb
            else colours @ rgb_to_yuv(target.matrix)["YUV".index(name)]
        )
        zero, span = levels(target, name)
        columns.append((zero + span * share) * (1 << VALUE_BITS - target.format.depth))
    return np.rint(np.stack(columns, axis=1)).clip(0, (1 << VALUE_BITS) - 1).astype(np.uint16)


@functools.lru_cache(maxsize=2)
def _colours(maps: tuple[ColourMap, ...], size: int) -> Floats:
    colours = maps[0].grid.nodes(size)
    for each in maps:
        colours = each.mapped(colours).clip(0, 1)
    return colours
