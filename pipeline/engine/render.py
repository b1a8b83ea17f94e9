"""The run of a job. Decoding, the chain and encoding overlap, each on a thread of its own."""

import itertools
import math
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Generic, NamedTuple, Self, TypeVar

from av import VideoFrame

from ..errors import Error
from ..graph.driver import Driver
from ..graph.frame import Frame
from ..media.av_frames import checksum
from ..media.quirks import AnyPacket
from ..media.reading.hwaccel import Reading
from ..media.reading.source import PtsRange
from ..media.writing.frame_encoder import FrameEncoder
from ..media.writing.sink import Sink
from .destination import Destination
from .inputs import Inputs
from .losses import TimeRange, drift, field_check_for, losses_in
from .pacing import in_real_time, keeping_up
from .planner import JobPlan
from .report import Progress, Stats
from .threads import Channel, ThreadGroup

Item = TypeVar("Item")

_CHECKED_FRAMES = 3
_SAME_TIME = 1e-7  # seconds; equal times in different ticks can differ by a rounding


class Part(NamedTuple):
    """A stretch of the video alone, without the other tracks."""

    window: PtsRange  # of the results that are kept
    feed: PtsRange  # starts earlier, if the chain needs a lead-in
    first_index: int  # of the first frame that is fed
    frames: int


class SpanRenderer:
    """Making one opens the device and builds the kernels, so their errors come before any
    output."""

    def __init__(
        self,
        inputs: Inputs,
        plan: JobPlan,
        reading: Reading,
        part: Part | None = None,
        destination: Destination | None = None,
        takes_checksums: bool = False,
    ) -> None:
        self._takes_checksums = takes_checksums
        self.stats = Stats(hwaccel=reading.hwaccel, hwaccel_fallback=reading.why_not)
        self.times: list[int] = []  # the pts of the input's frames in the part
        self.first_frames: list[int] = []  # their checksums, by which a changed chain shows
        self.content_sum = 0  # of its packets, by which a replaced input shows
        self._inputs, self._plan, self._part = inputs, plan, part
        self._driver = Driver(plan.graph, inputs.device_context)
        self._source = reading.source
        streams = [self._source.stream_as_decoded, *inputs.streams[1:]]
        self._driver.prepare(streams, self._source.is_on_cuda)
        self._has_enough, self._destination = False, destination
        excerpt = inputs.settings.excerpt
        self._is_a_thumbnail = bool(excerpt and excerpt.is_a_thumbnail)

    def into(self, sink: AbstractContextManager[Sink], progress: Progress | None) -> Stats:
        """On three threads."""
        threads, depth = (
            ThreadGroup(self._inputs.cancellation),
            self._inputs.device_context.in_flight,
        )
        decoded: Channel[VideoFrame] = Channel(threads, depth)
        processed: Channel[Frame | AnyPacket] = Channel(threads, depth)
        sink_opened: Channel[None] = Channel(threads, 0)
        stats, started = self.stats, time.perf_counter()

        def busy_seconds() -> float:
            return time.perf_counter() - started - threads.idle_seconds

        def decode() -> None:
            sink_opened.wait_until_closed()  # its header is made from the source's tracks
            frames = self._decoded(carry=processed.put)
            if self._source.is_live and not self._source.origin.can_reread:
                frames = keeping_up(frames, self._source, lambda: threads.idle_seconds, stats)
            elif self._destination and self._destination.wants_real_time:
                frames = in_real_time(frames, self._inputs.cancellation)
            decoded.fill(frames)
            stats.decode_seconds = busy_seconds()

        def encode() -> None:
            with sink as opened:
                sink_opened.close()
                self._encode(processed, opened)
                stats.encode_seconds = busy_seconds()

        with threads.working(decode, encode):
            processed.fill(self._processed(decoded, progress))
            stats.device_seconds = busy_seconds()
        return self._finished(progress)

    def alone_into(self, sink: AbstractContextManager[Sink], progress: Progress | None) -> Stats:
        """On this thread, for one of several pieces: more threads would only fight for the GIL."""
        stats, started = self.stats, time.perf_counter()
        with sink as opened:
            decoded = _Timed(self._decoded(carry=opened.carry))
            processed = _Timed(self._processed(decoded, progress))
            self._encode(processed, opened)
        stats.decode_seconds, stats.device_seconds = (
            decoded.seconds,
            processed.seconds - decoded.seconds,
        )
        stats.encode_seconds = time.perf_counter() - started - processed.seconds
        return self._finished(progress)

    def first_frames_alone(self) -> list[int]:
        """Makes just those, and encodes nothing."""
        self._takes_checksums = True
        frames = self._processed(self._decoded(carry=lambda _: None), None)
        deque(itertools.islice(frames, _CHECKED_FRAMES), 0)
        return self.first_frames

    def _finished(self, progress: Progress | None) -> Stats:
        stats, device_context = self.stats, self._inputs.device_context
        if device_context.opened and device_context.latest_memory:
            stats.device, stats.memory = device_context.opened.name, device_context.latest_memory
        if progress:
            progress(stats.frames, stats.frames)
        return stats

    def _decoded(self, carry: Callable[[AnyPacket], None]) -> Iterator[VideoFrame]:
        source, part, encoding = self._source, self._part, self._plan.encoding
        fields = field_check_for(source, self._plan.graph, encoding)
        for item in source.frames(part.feed, self._add_up) if part else source.read():
            if self._has_enough and self._is_a_thumbnail:
                break
            if not isinstance(item, VideoFrame):
                carry(item)
                continue
            if not part or part.window.holds(item.pts or 0):
                if losses := losses_in(item, source, encoding, fields):
                    self._inputs.findings.lose(*losses)
                self.times += [item.pts or 0] if part else []
            elif self._has_enough and part.window.end is not None:
                source.settle(part.window.end)
                break
            yield item

    def _add_up(self, packet: AnyPacket) -> None:
        if self._source.shows(packet) and self._part and self._part.window.holds(packet.pts or 0):
            self.content_sum += zlib.crc32(packet)

    def _processed(
        self, decoded: Iterable[VideoFrame], progress: Progress | None
    ) -> Iterator[Frame]:
        inputs, part = self._inputs, self._part
        before, after = TimeRange(), TimeRange()
        checks_drift = self._plan.graph.has_ffmpeg and not part

        has_preroll = inputs.settings.excerpt and inputs.settings.excerpt.is_fed_from_there

        def given() -> Iterator[Frame]:
            for frame in inputs.numbered(decoded, part.first_index if part else 0):
                if checks_drift and (frame.time >= 0 or not has_preroll):
                    before.see(frame)
                frame.target_gpu = self._plan.encoding.cuda_gpu if self._source.is_on_cuda else None
                yield frame

        frames, (start, end), expected = given(), self._bounds(), self._expected_frames()
        for frame in inputs.through(self._driver, frames):
            inputs.cancellation.check()
            if frame.time >= end:
                break
            if frame.time >= start:
                if checks_drift:
                    after.see(frame)
                if self._takes_checksums and len(self.first_frames) < _CHECKED_FRAMES:
                    self.first_frames.append(checksum(frame.as_video()))
                yield frame
                if progress:
                    progress(self.stats.frames, expected)
                if self._is_a_thumbnail:
                    break
        self._has_enough = True
        for _ in frames:  # the other tracks go on after a chain has ended
            pass
        if checks_drift and after.is_empty:
            raise Error("the chain gives no frames")
        if checks_drift and not self._is_a_thumbnail:
            inputs.findings.lose(*drift(before, after, self._plan.layout, self._plan.graph))

    def _bounds(self) -> tuple[float, float]:
        window, time_base = (
            self._part.window if self._part else PtsRange(),
            self._source.stream.clock.time_base,
        )
        start = -math.inf if window.start is None else float(window.start * time_base)
        end = math.inf if window.end is None else float(window.end * time_base)
        return start - _SAME_TIME, end - _SAME_TIME

    def _expected_frames(self) -> int | None:
        given = self._source.expected_frames
        return given and round(given * self._plan.encoding.rate / self._source.rate)

    def _encode(self, items: Iterable["Frame | AnyPacket"], sink: Sink) -> None:
        stats, encoding = self.stats, self._plan.encoding
        encoder = FrameEncoder(encoding, sink.encoder, self._inputs.findings.lose)
        for item in items:
            if not isinstance(item, Frame):
                sink.carry(item)
            elif stats.frames and self._destination and self._destination.holds_one_frame:
                raise Error(
                    "an image file holds one frame, and the input has more; pick one with "
                    "--start, or number them as in f%04d.png"
                )
            else:
                video = (
                    item.as_video()
                    if item.target_gpu is None
                    else item.as_cuda_video(item.target_gpu)
                )
                sink.write_video(encoder.encode(video, item.notes))
                stats.frames += 1
        for packet in encoder.flush():
            self._inputs.cancellation.check()
            sink.write_video([packet])


class _Timed(Generic[Item]):
    def __init__(self, items: Iterator[Item]) -> None:
        self._items, self.seconds = items, 0.0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Item:
        started = time.perf_counter()
        try:
            return next(self._items)
        finally:
            self.seconds += time.perf_counter() - started
