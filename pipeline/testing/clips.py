"""Generated test video: no two orientations, components or frames of it look alike."""

import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import cast

import numpy as np
from av import VideoFrame
from av.video.stream import VideoStream

from ..api.stage import Stage
from ..filters.builtin.format import Format
from ..media.origins import PathName
from ..media.quirks import open_output
from ..picture.arrays import Array
from ..picture.description import check_size


def make_frames(
    count: int = 10,
    width: int = 160,
    height: int = 120,
    format: str = "yuv420p",
    *,
    rate: int | Fraction = 25,
    seed: int = 0,
) -> Iterator[VideoFrame]:
    """A letter F on a gradient, with a moving bar and seeded noise. The same on every machine."""
    check_size(width, height)
    noise = np.random.RandomState(seed)  # unlike Generator's, its stream is frozen
    stage = Stage(Format(format), "numpy")
    for index in range(count):
        rgb = _scene(width, height, index) + noise.randint(-6, 7, (height, width, 3))
        frame = VideoFrame.from_ndarray(rgb.clip(0, 255).astype(np.uint8), "rgb24")
        frame.pts, frame.duration, frame.time_base = index, 1, 1 / Fraction(rate)
        yield stage.process(frame)


def make_clip(
    path: PathName,
    count: int = 10,
    width: int = 160,
    height: int = 120,
    format: str = "yuv420p",
    *,
    rate: int | Fraction = 25,
    seed: int = 0,
    codec: str = "ffv1",
) -> Path:
    """Writes `make_frames` to a file. The default codec is lossless, and suits .mkv."""
    with open_output(f"file:{os.path.abspath(path)}") as output:
        stream = cast(
            VideoStream, output.add_stream(codec, Fraction(rate), width=width, height=height)
        )
        stream.codec_context.pix_fmt = format
        for frame in make_frames(count, width, height, format, rate=rate, seed=seed):
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return Path(path)


def _scene(width: int, height: int, index: int) -> Array:
    rows, columns = np.indices((height, width))
    x, y = columns * 100 // width, rows * 100 // height
    scene = np.dstack([30 + 2 * x, 200 - y - x // 2, 40 + 2 * y])
    for left, top, right, bottom in [(15, 12, 27, 80), (15, 12, 65, 26), (15, 40, 50, 53)]:
        scene[(left <= x) & (x < right) & (top <= y) & (y < bottom)] = 245
    scene[(y >= 88) & ((x - 4 * index) % 100 < 15)] = (220, 30, 30)
    return scene
