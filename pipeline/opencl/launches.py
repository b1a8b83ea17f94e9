"""Turns the built-in steps of a plan into kernel launches."""

import math
import struct
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pyopencl as cl

from ..picture.formats import Plane, ceil_div
from ..picture.steps import MIX_BITS, Mix, Remap, Resample
from ..picture.taps import WEIGHT_BITS
from .runtime import Runtime, defines, kernel_file

GROUP = (8, 8)
BLOCK_BYTES = 16


class PlaneArgument(NamedTuple):
    """Stands for two kernel arguments: a plane's memory and its layout."""

    number: int


class TexelImage(NamedTuple):
    """A plane as an image with one pixel a texel."""

    number: int
    format: tuple[str, str]


class FrameValue(NamedTuple):
    name: str  # "index" or "time"


Argument: TypeAlias = bytes | cl.Buffer | PlaneArgument | TexelImage | FrameValue


class Launch(NamedTuple):
    code: str | bytes
    name: str
    arguments: list[Argument]
    items: tuple[int, int]
    group: tuple[int, int] | None = GROUP

    @property
    def global_size(self) -> tuple[int, ...]:
        group = self.group or (1, 1)
        return tuple(ceil_div(n, size) * size for n, size in zip(self.items, group, strict=True))


class Target(NamedTuple):
    """What launches are made for."""

    runtime: Runtime
    planes: tuple[Plane, ...]
    images: bool

    @property
    def is_cpu(self) -> bool:
        return self.runtime.device.kind == "cpu"

    @property
    def runs(self) -> int:
        """Blocks an item: a CPU likes long stretches, a GPU many items."""
        return 32 if self.is_cpu else 1

    def source(self, file: str, values: Mapping[str, int | str]) -> str:
        is_pocl = self.runtime.device.is_pocl
        kinds = {"VK_IMAGES": self.images, "VK_CPU": self.is_cpu, "VK_POCL": is_pocl}
        switches = {name: 1 for name, is_on in kinds.items() if is_on}
        return defines({**switches, **values}) + kernel_file("plane.h") + kernel_file(file)


def ints(*values: int) -> bytes:
    return struct.pack(f"{len(values)}i", *values)


def remap(step: Remap, target: Target) -> Launch:
    plane, source = target.planes[step.target], target.planes[step.sources[0]]
    mapping = step.mapping
    run = math.lcm(plane.pixel_bytes, BLOCK_BYTES) // plane.pixel_bytes
    values = {
        "SAMPLE_BYTES": plane.sample_bytes,
        "CHANNELS": plane.channels,
        "SOURCE_CHANNELS": source.channels,
        "SOURCE_OF": sum(pair[0] << 4 * place for place, pair in enumerate(step.channels)),
        "CHANNEL_OF": sum(pair[1] << 4 * place for place, pair in enumerate(step.channels)),
        "TRANSPOSED": int(mapping.transposed),
        "RUN": run,
        "RUNS": target.runs,
    }
    if step.channels == tuple((0, channel) for channel in range(source.channels)):
        values["COPY"] = 1
    elif (source.channels, step.channels) == (1, ((0, 0), (1, 0))):
        values["INTERLEAVE"] = 1
    elif (source.channels, plane.channels) == (2, 1):
        values["EXTRACT"] = 1
    borders = b"".join(
        ints(*rect) + np.resize(np.array(fill, f"u{plane.sample_bytes}").view("u1"), 16).tobytes()
        for rect, fill in zip(mapping.borders, step.fills, strict=True)
    )
    arguments: list[Argument] = [
        *map(PlaneArgument, [step.target, *(step.sources * 4)[:4]]),
        ints(*mapping.origin),
        ints(*mapping.step),
        ints(*mapping.content),
        target.runtime.table(borders or bytes(32)),
    ]
    width, height = (run, run) if mapping.transposed else (run * target.runs, 1)
    items = ceil_div(plane.width, width), ceil_div(plane.height, height)
    return Launch(target.source("remap.cl", values), "remap", arguments, items)


def resample(step: Resample, target: Target) -> Launch:
    plane = target.planes[step.target]
    rows, weights = step.taps.table()
    values = {"SAMPLE_BYTES": plane.sample_bytes, "WEIGHT_BITS": WEIGHT_BITS, "RUNS": target.runs}
    arguments: list[Argument] = [
        *map(PlaneArgument, [step.target, *step.sources]),
        target.runtime.table(np.dstack([rows, weights]).astype(np.int16).tobytes()),
        *map(ints, [rows.shape[1], step.peak, step.shift]),
    ]
    items = ceil_div(plane.width * plane.channels, 16 * target.runs), plane.height
    return Launch(target.source("resample.cl", values), "resample", arguments, items)


def mix(step: Mix, target: Target) -> Launch:
    plane = target.planes[step.target]
    values = {
        "TERMS": len(step.sources),
        "SOURCE_BYTES": target.planes[(*step.sources, step.target)[0]].sample_bytes,
        "SAMPLE_BYTES": plane.sample_bytes,
        "MIX_BITS": MIX_BITS,
    }
    arguments: list[Argument] = [
        *map(PlaneArgument, [step.target, *(step.sources * 3)[:3]]),
        struct.pack("4q", *(*step.weights, 0, 0, 0)[:3], step.bias),
        *map(ints, [step.source_shift, step.peak, step.shift]),
    ]
    items = ceil_div(plane.width, 16), plane.height
    return Launch(target.source("mix.cl", values), "mix_planes", arguments, items)
