"""A plan: numbered planes, and steps that each write one of them from others."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from .formats import PixelFormat, Plane
from .mapping import Mapping
from .picture import Picture
from .taps import Taps

if TYPE_CHECKING:
    from .custom import CustomKernel

MIX_BITS = 24


class Remap(NamedTuple):
    """Moves pixels unchanged. `channels` gives each target channel's (source, channel) and
    `fills` the pixel that each of the mapping's borders shows."""

    target: int
    sources: tuple[int, ...]
    channels: tuple[tuple[int, int], ...]
    mapping: Mapping
    fills: tuple[tuple[int, ...], ...]


class Resample(NamedTuple):
    """Makes each row a weighted sum of source rows. Columns are scaled as rows, transposed."""

    target: int
    sources: tuple[int]
    taps: Taps
    peak: int
    shift: int


class Mix(NamedTuple):
    """Makes each sample a weighted sum of the same sample in up to three planes, plus a bias."""

    target: int
    sources: tuple[int, ...]
    weights: tuple[int, ...]
    bias: int
    source_shift: int
    peak: int
    shift: int


class Custom(NamedTuple):
    """Runs a user's kernel for plane `number` of a `frame_size` picture."""

    target: int
    sources: tuple[int, ...]
    kernel: "CustomKernel"
    format: PixelFormat
    number: int
    frame_size: tuple[int, int]


Step: TypeAlias = Remap | Resample | Mix | Custom


class Plan(NamedTuple):
    """The first planes are those of the inputs, in order."""

    inputs: tuple[Picture, ...]
    output: Picture
    planes: tuple[Plane, ...]
    steps: tuple[Step, ...]
    results: tuple[int, ...]
    losses: tuple[str, ...]

    @property
    def input_planes(self) -> range:
        return range(sum(len(picture.planes) for picture in self.inputs))

    @property
    def passes(self) -> int:
        """The most steps that any pixel goes through."""
        depth = dict.fromkeys(self.input_planes, 0)
        for step in self.steps:
            depth[step.target] = 1 + max((depth[source] for source in step.sources), default=0)
        return max(depth[result] for result in self.results)
