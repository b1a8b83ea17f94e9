"""A file that is open in this process: its frames, and the workers that read them."""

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
from ..graph.preroll import UnknownPrerollError, is_frame_by_frame, preroll
from ..media.reading.index import FrameIndex
from .frame_arrays import FrameArray, new_stack
from .request import Augmentation, ReaderSettings
from .spans import decoder_budget, in_order, spans_of
from .worker import BATCH_FRAMES, ReadWorker

_MOST_SPAN_BYTES = 192 << 20
_PLAIN = Augmentation()


class OpenVideo:
    """A `Video`'s state in one process. It is safe to share between threads, since each call takes
    a worker of its own."""

    def __init__(
        self, settings: ReaderSettings, findings: Findings, frame_index: FrameIndex | None
    ) -> None:
        self._settings, self._findings, self.frame_index = settings, findings, frame_index
        self._idle: list[ReadWorker] = []
        self._process, self._is_closed = os.getpid(), False
        with self._worker() as worker:
            self.stream, self.gpu, self.why_on_the_host = (
                worker.seeker.stream,
                worker.gpu,
                worker.why_on_the_host,
            )
            read_graph = worker.read_graph(_PLAIN)
            self.shape = read_graph.shape
            self._frame_bytes = (
                math.prod(read_graph.shape) * np.dtype(settings.tensor.dtype).itemsize
            )
            self.stated_end = float(worker.seeker.source.picture_start) + (
                worker.seeker.source.seconds or 0
            )
            self._is_for_one_thread = read_graph.calls_python
            self._chain = (
                None
                if read_graph.chain is None or is_frame_by_frame(read_graph.chain)
                else read_graph.chain
            )
            if read_graph.chain and read_graph.chain.has_ffmpeg and not self.why_on_the_host:
                self.why_on_the_host = (
                    f"{read_graph.chain.on_ffmpeg[0].name} runs in FFmpeg, on the CPU"
                )
            self.frame_index = frame_index or worker.seeker.list_frames()
            if self.frame_index is None or self.frame_index.checksums:
                self._settings = settings._replace(hwaccel="none")
                worker.leave_the_hardware(
                    "its frames can be found only by decoding them in software"
                )
                self.why_on_the_host = worker.why_on_the_host
            self._nvdec = None if self.why_on_the_host else worker.nvdec

    @property
    def frame_count(self) -> int:
        return len(self._input_index().pts if self._keeps_the_times else self.times)

    @property
    def _keeps_the_times(self) -> bool:
        return self._chain is None or not self._chain.has_ffmpeg

    @cached_property
    def times(self) -> Sequence[float]:
        """Of the chain's results."""
        if self._keeps_the_times:
            time_base = self.stream.clock.time_base
            return [
                pts * time_base.numerator / time_base.denominator for pts in self._input_index().pts
            ]
        with self._worker() as worker:
            return [
                frame.time
                for frame in worker.results(worker.read_graph(_PLAIN), worker.seeker.all_frames())
            ]

    def new_stack(self, count: int, shape: Sequence[int] = ()) -> FrameArray:
        return new_stack(count, shape or self.shape, self._settings.tensor.dtype, self.gpu)

    def read(self, wanted: Sequence[int], augmentation: Augmentation) -> FrameArray:
        """`wanted` rises."""
        with self._worker() as worker:
            stack = self.new_stack(len(wanted), worker.read_graph(augmentation).shape)
        with self._decoders(len(wanted)) as decoders:
            spans = (
                spans_of(wanted, self._input_index(), len(wanted))
                if decoders > 1 and wanted
                else [wanted]
            )

            def fill(span: Sequence[int], cancellation: Cancellation) -> None:
                first = bisect.bisect_left(wanted, span[0]) if span else 0
                self._fill(span, stack[first : first + len(span)], augmentation, cancellation)

            if len(spans) > 1:
                deque(in_order(fill, spans, decoders), 0)
            elif wanted:
                fill(wanted, Cancellation())
        return stack

    def stacks(self, size: int) -> Iterator[FrameArray]:
        """All the frames in order, in arrays that need not be of this size."""
        if self.frame_index and not self._chain:
            everything = range(len(self.frame_index.pts))
            with self._decoders(len(everything)) as decoders:
                spans = spans_of(
                    everything, self.frame_index, _MOST_SPAN_BYTES // self._frame_bytes
                )
                if decoders > 1 and len(spans) > 1:
                    yield from in_order(self._read_span, spans, decoders)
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

    def _one_after_another(self, size: int, wanted: Sequence[int] | None) -> Iterator[FrameArray]:
        with self._worker() as worker:
            read_graph, seeker = worker.read_graph(_PLAIN), worker.seeker
            given = (
                seeker.all_frames()
                if wanted is None
                else seeker.frames(self._input_index(), wanted)
            )
            frames = worker.results(read_graph, given)
            if worker.seeker.source.is_on_cuda:  # each handing over to OpenCL takes its time
                size *= max(min(BATCH_FRAMES, _MOST_SPAN_BYTES // self._frame_bytes) // size, 1)
            while count := worker.fill(read_graph, frames, stack := self.new_stack(size)):
                yield stack if count == size else stack[:count]
                self._check_open()

    def _read_span(self, span: Sequence[int], cancellation: Cancellation) -> FrameArray:
        stack = self.new_stack(len(span))
        self._fill(span, stack, _PLAIN, cancellation)
        return stack

    def _fill(
        self,
        wanted: Sequence[int],
        stack: FrameArray,
        augmentation: Augmentation,
        cancellation: Cancellation,
    ) -> None:
        frame_index = self._input_index()
        times = [self.times[index] for index in wanted] if self._chain else []

        def watched(frames: Iterable[Frame]) -> Iterator[Frame]:
            for frame in frames:
                cancellation.check()
                yield frame

        with self._worker() as worker:
            read_graph = worker.read_graph(augmentation)
            inputs = range(self._first_input(times[0]), len(frame_index.pts)) if times else wanted
            frames = worker.results(read_graph, watched(worker.seeker.frames(frame_index, inputs)))
            if times:
                chosen = {round(time, 7) for time in times}
                frames = (frame for frame in frames if round(frame.time, 7) in chosen)
            if worker.fill(read_graph, frames, stack) != len(wanted):
                raise Error("the chain gave other frames than it did before")

    def _first_input(self, time: float) -> int:
        """The frame to feed from, for a chain that needs earlier ones."""
        assert self._chain
        try:
            earlier = preroll(self._chain)
        except UnknownPrerollError:
            return 0
        shown = bisect.bisect_right(self._input_index().pts, time / self.stream.clock.time_base) - 1
        return max(shown - earlier - 2, 0)  # a change of rate may round to a frame on either side

    def _input_index(self) -> FrameIndex:
        if self.frame_index is None:
            with self._worker() as worker:
                self.frame_index = worker.seeker.count_frames()
        return self.frame_index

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

    def _idle_worker(self) -> ReadWorker | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    @contextlib.contextmanager
    def _worker(self) -> Iterator[ReadWorker]:
        self._check_open()
        # Not opened inside a handler, whose error can outlive it and keep the video open.
        worker = self._idle_worker() or ReadWorker(self._settings, self._findings)
        try:
            yield worker
        except BaseException:
            worker.close()  # its decoder may be anywhere
            raise
        if self._is_closed:
            worker.close()
        else:
            self._idle.append(worker)
