"""Puts packets and frames on one timeline that only goes forward."""

import heapq
import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av.format
from av import VideoFrame

from ..report import Findings
from .quirks import AnyPacket, fraction

_FLAGS = av.format.Flags
_LONGEST_GAP = 10  # seconds; in a broadcast stream, a longer one is a jump of the clock
_MOST_REORDERED = 16


def has_flag(container: Any, flag: av.format.Flags) -> bool:
    return bool(container.format.flags & flag.value)


def frame_rate(stream: Any) -> Fraction:
    guessed, average = fraction(stream.guessed_rate), fraction(stream.average_rate)
    if has_flag(stream.container, _FLAGS.no_timestamps) or not average:
        return guessed or Fraction(25)
    # The guess is the finest grid that the stamps fit: fields, or a whole clock if they vary.
    return guessed if 0 < guessed < 1.9 * average else average


def has_frame_times(stream: Any) -> bool:
    """False for raw streams, and for AVI with B-frames, where we work the times out ourselves."""
    is_reordered_avi = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
    return not (has_flag(stream.container, _FLAGS.no_timestamps) or is_reordered_avi)


class Timeline:
    """MPEG-TS and MPEG-PS stamp packets from a clock that can start anywhere, and jump."""

    def __init__(self, container: Any, findings: Findings) -> None:
        self.can_jump = has_flag(container, _FLAGS.ts_discont) and container.format.name != "ogg"
        self.jumps: list[float] = []
        self.shift = Fraction(0)
        self._findings = findings
        self._offsets: dict[int, Fraction] = {}
        self._due: dict[int, Fraction] = {}
        start = Fraction(container.start_time or 0, av.time_base)
        if self.can_jump and start > _LONGEST_GAP:
            self.shift = -start
            findings.note(f"the input's clock starts at {float(start):.3f} s, the output's at 0")
        self._offset = self.shift

    def forget(self) -> None:
        """Call after a seek, which is no jump."""
        self._due.clear()

    def place(self, packet: AnyPacket) -> None:
        if not self.can_jump or packet.dts is None:
            return
        tick, track = fraction(packet.time_base), packet.stream_index
        offset = self._offset
        if packet.stream.type in ("audio", "video"):
            offset, time = self._offsets.get(track, self._offset), packet.dts * tick
            due = self._due.get(track, time + offset)
            if not -0.25 < time + offset - due < _LONGEST_GAP:
                # The first track to jump sets the new offset and the others follow, in sync.
                if abs(time + self._offset - due) > 2 or offset == self._offset:
                    self._offset = max(self._due.values()) - time
                    self.jumps.append(float(due))
                    self._findings.note("the input's clock jumps; the output's runs on")
                offset = self._offset
            self._offsets[track] = offset
            self._due[track] = time + offset + (packet.duration or 0) * tick
        ticks = math.ceil(offset / tick)
        packet.dts += ticks
        if packet.pts is not None:
            packet.pts += ticks


class FrameClock:
    """Gives every decoded frame a time later than the one before, and a length."""

    def __init__(self, stream: Any) -> None:
        self._tick = fraction(stream.time_base)
        self._usual_length = max(round(1 / (frame_rate(stream) * self._tick)), 1)
        self._is_raw = has_flag(stream.container, _FLAGS.no_timestamps)
        self._sorts = not self._is_raw and not has_frame_times(stream)
        self._waiting: deque[VideoFrame] = deque()
        self._stamps: list[int] = []
        self._first_stamp: int | None = None
        self._last: tuple[int, int] | None = None

    def stamp(self, frames: list[VideoFrame], is_end: bool) -> Iterator[VideoFrame]:
        if not self._sorts:
            for frame in frames:
                yield self._stamped(frame, None if self._is_raw else frame.pts)
            return
        # AVI stamps frames in decoding order, and late by the decoder's delay.
        for frame in frames:
            self._waiting.append(frame)
            if frame.pts is not None:
                heapq.heappush(self._stamps, frame.pts)
        while len(self._waiting) > (0 if is_end else _MOST_REORDERED):
            pts = heapq.heappop(self._stamps) if self._stamps else None
            if self._first_stamp is None:
                self._first_stamp = pts or 0
            yield self._stamped(self._waiting.popleft(), pts and pts - self._first_stamp)

    def _stamped(self, frame: VideoFrame, pts: int | None) -> VideoFrame:
        if self._last:
            last_pts, last_length = self._last
            pts = last_pts + last_length if pts is None else max(pts, last_pts + 1)
        frame.pts, frame.time_base = pts or 0, self._tick
        if frame.duration <= 0:
            frame.duration = self._usual_length
        self._last = pts or 0, frame.duration
        return frame
