"""The step that moves pixels unchanged: flips, turns, crops, pads and re-packs."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..picture.formats import Plane, ceil_div
from ..picture.orientation import Orientation
from .mapping import Mapping
from .steps import (
    BLOCK_BYTES,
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

_KERNEL_SOURCES = 4
_BORDER_BYTES = 32


@dataclass(frozen=True, kw_only=True)
class Remap(BuiltInStep):
    """Moves pixels unchanged. `channels` gives each target channel's (source, channel), and `fills`
    the pixel that each of the mapping's borders shows."""

    channels: tuple[tuple[int, int], ...]
    mapping: Mapping
    fills: tuple[tuple[int, ...], ...]

    def compute(self, sources: Sequence[Samples], target: Samples) -> None:
        mapping = self.mapping
        borders = list(zip(mapping.borders, self.fills, strict=True))
        for (left, top, right, bottom), fill in reversed(borders):
            target[top:bottom, left:right] = fill
        left, top, right, bottom = mapping.content
        (x, y), (step_x, step_y) = mapping.origin, mapping.step
        if left < right and top < bottom:
            for channel, (source, source_channel) in enumerate(self.channels):
                samples = sources[source][:, :, source_channel]
                samples = samples.T if mapping.transposed else samples
                shown = samples[y + step_y * top :: step_y, x + step_x * left :: step_x]
                target[top:bottom, left:right, channel] = shown[: bottom - top, : right - left]

    def program(self, planes: Sequence[Plane]) -> Program:
        target, source = planes[self.target], planes[self.sources[0]]
        macros = {
            "SAMPLE_BYTES": target.sample_bytes,
            "CHANNELS": target.channels,
            "SOURCE_CHANNELS": source.channels,
            "SOURCE_OF": _as_hex_digits([number for number, _ in self.channels]),
            "CHANNEL_OF": _as_hex_digits([channel for _, channel in self.channels]),
            "TRANSPOSED": int(self.mapping.transposed),
            "RUN": _pixels_in_a_run(target),
        }
        if self.channels == tuple((0, channel) for channel in range(source.channels)):
            macros["COPY"] = 1
        elif (source.channels, self.channels) == (1, ((0, 0), (1, 0))):
            macros["INTERLEAVE"] = 1
        elif (source.channels, target.channels) == (2, 1):
            macros["EXTRACT"] = 1
        return Program("remap.cl", "remap", macros)

    def arguments(self, planes: Sequence[Plane]) -> list[StepArgument]:
        mapping, borders = self.mapping, b""
        for rect, fill in zip(mapping.borders, self.fills, strict=True):
            pixel = np.array(fill, f"u{planes[self.target].sample_bytes}").view(np.uint8)
            borders += ints(*rect) + np.resize(pixel, BLOCK_BYTES).tobytes()
        sources = itertools.islice(itertools.cycle(self.sources), _KERNEL_SOURCES)
        return [
            *map(PlaneArgument, [self.target, *sources]),
            ints(*mapping.origin),
            ints(*mapping.step),
            ints(*mapping.content),
            Table(borders or bytes(_BORDER_BYTES)),
        ]

    def items(self, target: Plane, runs: int) -> tuple[int, int]:
        run = _pixels_in_a_run(target)
        width, height = (run, run) if self.mapping.transposed else (run * runs, 1)
        return ceil_div(target.width, width), ceil_div(target.height, height)

    def trials(self, planes: Sequence[Plane]) -> Iterator[Recipe]:
        channels = range(len(self.channels))
        fills = tuple(tuple(level + channel for channel in channels) for level in (40, 200))
        for size, hflip, vflip in itertools.product(TRIAL_SIZES, (False, True), (False, True)):
            sources = [planes[number].resized(*size) for number in self.sources]
            plain = Mapping.whole(*size).oriented(
                Orientation(self.mapping.transposed, hflip, vflip)
            )
            width, height = plain.width, plain.height
            cropped = plain.cropped(1, 1, width - 2, height - 2)
            padded = cropped.padded(35, 3, width + 70, height + 20)
            for mapping in (plain, padded.padded(1, 2, width + 91, height + 23)):
                step = replace(self, mapping=mapping, fills=fills if mapping.borders else ())
                target = planes[self.target].resized(mapping.width, mapping.height)
                yield Recipe.of_step(step, sources, target)


def _pixels_in_a_run(plane: Plane) -> int:
    """The fewest that fill a whole number of blocks."""
    return math.lcm(plane.pixel_bytes, BLOCK_BYTES) // plane.pixel_bytes


def _as_hex_digits(values: Sequence[int]) -> int:
    return sum(value << 4 * place for place, value in enumerate(values))
