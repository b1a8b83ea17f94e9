"""A file that is open in this process: its frames, and the lanes that read them."""

import bisect
import contextlib
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from ..cancellation import Cancellation
from ..devices.cuda.gpu import open_gpu
from ..errors import Error
from ..findings import Findings
from ..graph.frame import Frame
from ..graph.preroll import UnknownReachError, is_frame_by_frame, lead_in
from .frame_arrays import Stack, new_stack
from .frame_table import FrameTable
from .pieces import decoder_budget, in_order, pieces_of
from .request import Augmentation, ReaderSettings
from .worker import BATCH_FRAMES, Lane

_MOST_PIECE_BYTES = 192 << 20
_PLAIN = Augmentation()


class OpenVideo:
    """Safe to share between threads: each call takes a lane of its own."""

    def __init__(
        self, settings: ReaderSettings, findings: Findings, table: FrameTable | None
    ) -> None:
        self._settings, self._findings, self.table = settings, findings, table
        self._idle: list[Lane] = []
        self._process, self._is_closed = os.getpid(), False
        with self._lane() as lane:
            self.stream, self.gpu, self.why_on_the_host = (
                lane.cursor.stream,
                lane.gpu,
                lane.why_on_the_host,
            )
            way = lane.way(_PLAIN)
            self.shape = way.shape
            self._frame_bytes = math.prod(way.shape) * np.dtype(settings.tensor.dtype).itemsize
            self.stated_end = float(lane.cursor.source.picture_start) + (
                lane.cursor.source.seconds or 0
            )
            self._is_for_one_thread = way.calls_python
            self._chain = None if way.chain is None or is_frame_by_frame(way.chain) else way.chain
            if way.chain and way.chain.has_ffmpeg and not self.why_on_the_host:
                self.why_on_the_host = f"{way.chain.on_ffmpeg[0].name} runs in FFmpeg, on the CPU"
            self.table = table or lane.cursor.list_frames()
            if self.table is None or self.table.checksums:
                self._settings = settings._replace(hwaccel="none")
                lane.leave_the_hardware("its frames can be found only by decoding them in software")
                self.why_on_the_host = lane.why_on_the_host
            self._nvdec = None if self.why_on_the_host else lane.nvdec

    @property
    def frame_count(self) -> int:
        return len(self._input_table().pts if self._keeps_the_times else self.times)

    @property
    def _keeps_the_times(self) -> bool:
        return self._chain is None or not self._chain.has_ffmpeg

    @cached_property
    def times(self) -> Sequence[float]:
        """Of the chain's results."""
        if self._keeps_the_times:
            tick = self.stream.clock.tick
            return [pts * tick.numerator / tick.denominator for pts in self._input_table().pts]
        with self._lane() as lane:
            return [
                frame.time for frame in lane.results(lane.way(_PLAIN), lane.cursor.all_frames())
            ]

    def new_stack(self, count: int, shape: Sequence[int] = ()) -> Stack:
        return new_stack(count, shape or self.shape, self._settings.tensor.dtype, self.gpu)

    def read(self, wanted: Sequence[int], augmentation: Augmentation) -> Stack:
        """`wanted` rises."""
        with self._lane() as lane:
            stack = self.new_stack(len(wanted), lane.way(augmentation).shape)
        with self._decoders(len(wanted)) as decoders:
            pieces = (
                pieces_of(wanted, self._input_table(), len(wanted))
                if decoders > 1 and wanted
                else [wanted]
            )

            def fill(piece: Sequence[int], cancellation: Cancellation) -> None:
                first = bisect.bisect_left(wanted, piece[0]) if piece else 0
                self._fill(piece, stack[first : first + len(piece)], augmentation, cancellation)

            if len(pieces) > 1:
                deque(in_order(fill, pieces, decoders), 0)
            elif wanted:
                fill(wanted, Cancellation())
        return stack

    def stacks(self, size: int) -> Iterator[Stack]:
        """All the frames in order, in arrays that need not be of this size."""
        if self.table and not self._chain:
            everything = range(len(self.table.pts))
            with self._decoders(len(everything)) as decoders:
                pieces = pieces_of(everything, self.table, _MOST_PIECE_BYTES // self._frame_bytes)
                if decoders > 1 and len(pieces) > 1:
                    yield from in_order(self._read_piece, pieces, decoders)
                else:
                    yield from self._one_after_another(size, everything)
        else:
            yield from self._one_after_another(size, None)

    def __del__(self) -> None:
        if self._process == os.getpid():
            self.close()

    def close(self) -> None:
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()

    def _one_after_another(self, size: int, wanted: Sequence[int] | None) -> Iterator[Stack]:
        with self._lane() as lane:
            way, cursor = lane.way(_PLAIN), lane.cursor
            given = (
                cursor.all_frames()
                if wanted is None
                else cursor.frames(self._input_table(), wanted)
            )
            frames = lane.results(way, given)
            if lane.cursor.source.is_on_cuda:  # each handing over to OpenCL takes its time
                size *= max(min(BATCH_FRAMES, _MOST_PIECE_BYTES // self._frame_bytes) // size, 1)
            while count := lane.fill(way, frames, stack := self.new_stack(size)):
                yield stack if count == size else stack[:count]
                self._check_open()

    def _read_piece(self, piece: Sequence[int], cancellation: Cancellation) -> Stack:
        stack = self.new_stack(len(piece))
        self._fill(piece, stack, _PLAIN, cancellation)
        return stack

    def _fill(
        self,
        wanted: Sequence[int],
        stack: Stack,
        augmentation: Augmentation,
        cancellation: Cancellation,
    ) -> None:
        table = self._input_table()
        times = [self.times[index] for index in wanted] if self._chain else []

        def watched(frames: Iterable[Frame]) -> Iterator[Frame]:
            for frame in frames:
                cancellation.check()
                yield frame

        with self._lane() as lane:
            way = lane.way(augmentation)
            inputs = range(self._first_input(times[0]), len(table.pts)) if times else wanted
            frames = lane.results(way, watched(lane.cursor.frames(table, inputs)))
            if times:
                chosen = {round(time, 7) for time in times}
                frames = (frame for frame in frames if round(frame.time, 7) in chosen)
            if lane.fill(way, frames, stack) != len(wanted):
                raise Error("the chain gave other frames than it did before")

    def _first_input(self, time: float) -> int:
        """The frame to feed from, for a chain that needs earlier ones."""
        assert self._chain
        try:
            earlier = lead_in(self._chain)
        except UnknownReachError:
            return 0
        shown = bisect.bisect_right(self._input_table().pts, time / self.stream.clock.tick) - 1
        return max(shown - earlier - 2, 0)  # a change of rate may round to a frame on either side

    def _input_table(self) -> FrameTable:
        if self.table is None:
            with self._lane() as lane:
                self.table = lane.cursor.count_frames()
        return self.table

    @contextlib.contextmanager
    def _decoders(self, frames: int) -> Iterator[int]:
        share: contextlib.AbstractContextManager[int]
        if self._chain:
            share = contextlib.nullcontext(1)
        elif self._settings.decoders or self._is_for_one_thread or self._nvdec is None:
            share = contextlib.nullcontext(self._settings.decoders or 1)
        else:
            share = decoder_budget.share(frames, open_gpu(self._nvdec).decoding_engines)
        with share as count:
            try:
                yield count
            finally:
                while count > 1 and len(self._idle) > 1:  # each holds memory on the GPU
                    self._idle.pop().close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise Error("the video is closed")

    def _idle_lane(self) -> Lane | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextlib.contextmanager
    def _lane(self) -> Iterator[Lane]:
        self._check_open()
        # Not opened inside a handler, whose error can outlive it and keep the video open.
        lane = self._idle_lane() or Lane(self._settings, self._findings)
        try:
            yield lane
        except BaseException:
            lane.close()  # its decoder may be anywhere
            raise
        if self._is_closed:
            lane.close()
        else:
            self._idle.append(lane)
