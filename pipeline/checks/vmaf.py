"""VMAF, Netflix's measure of how good a picture looks, through the library in PyAV's wheel."""

import contextlib
import gc
import json
import os
from fractions import Fraction
from pathlib import Path

import av
from av import VideoFrame
from av.filter.context import FilterContext

from ..errors import Error, UsageError
from ..filters.builtin.format import Format
from ..media.filtering import buffer_like
from .measure import Still

_LEAST_SIDE = 32


class Vmaf:
    """Scores pairs of frames with FFmpeg's libvmaf filter."""

    def __init__(self, folder: Path) -> None:
        if "libvmaf" not in av.filter.filters_available:
            raise Error("this build of PyAV has no libvmaf")
        self._log = folder / "vmaf.json"
        self._graph: av.filter.Graph | None = None
        self._inputs: list[FilterContext] = []
        self._count = 0

    def add(self, wanted: Still, got: Still) -> None:
        frames = [self._frame(still) for still in (got, wanted)]
        self._graph = self._graph or self._start(frames[0])
        for buffer, frame in zip(self._inputs, frames, strict=True):
            buffer.push(frame)
        self._count += 1
        self._pull()

    def mean(self) -> float | None:
        if not self._count:
            return None
        while self._inputs:
            self._inputs.pop().push(None)
        self._pull()
        self._graph = None
        gc.collect()  # the filter writes its scores only when it is freed
        return float(json.loads(self._log.read_text("utf-8"))["pooled_metrics"]["vmaf"]["mean"])

    def _frame(self, still: Still) -> VideoFrame:
        if min(still.picture.width, still.picture.height) < _LEAST_SIDE:
            raise UsageError(f"VMAF needs a picture of at least {_LEAST_SIDE} pixels a side")
        planar = still.through(
            Format("yuv420p" if still.picture.format.depth == 8 else "yuv420p10le")
        )
        frame = VideoFrame(planar.picture.width, planar.picture.height, planar.picture.format.name)
        for target, plane in zip(Still.of(frame).arrays(), planar.arrays(), strict=True):
            target[:] = plane
        frame.pts, frame.time_base = self._count, Fraction(1, 25)
        return frame

    def _start(self, like: VideoFrame) -> av.filter.Graph:
        graph = av.filter.Graph()
        threads = str(os.cpu_count() or 1)
        meter = graph.add("libvmaf", log_path=str(self._log), log_fmt="json", n_threads=threads)
        self._inputs = [buffer_like(graph, like) for _ in range(2)]
        for pad, buffer in enumerate(self._inputs):
            buffer.link_to(meter, 0, pad)
        meter.link_to(graph.add("buffersink"))
        graph.configure()
        return graph

    def _pull(self) -> None:
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while self._graph:
                self._graph.vpull()
