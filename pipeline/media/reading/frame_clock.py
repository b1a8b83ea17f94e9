"""Gives every decoded frame a time later than the one before, and a length."""

import itertools
from collections import deque
from fractions import Fraction
from functools import partial

from av import VideoFrame
from av.video.stream import VideoStream

from ...findings import Findings
from ..quirks import AnyPacket, fraction, has_flag
from .timestamp_outliers import Stamped, TimestampOutliers
from .timing import frame_rate, has_frame_times

_REPAIRED = "a frame's timestamp is far from its neighbours', and is moved between them"


class FrameClock:
    """Gives decoded frames rising timestamps, and durations."""

    def __init__(
        self, stream: VideoStream, rate: Fraction, findings: Findings, is_live: bool = False
    ) -> None:
        self._is_live = is_live
        self._time_base, self._findings = fraction(stream.time_base), findings
        self._usual_length = max(round(1 / (rate * self._time_base)), 1)
        self._is_raw = has_flag(stream.container.format, "no_timestamps")
        self._is_disordered = not self._is_raw and not has_frame_times(stream)
        self._trusts_lengths = rate == frame_rate(stream)
        self._decoder = stream.codec_context
        self._slots: deque[int] = deque()
        self._due = 0
        self._last_pts: int | None = None
        self._outliers: TimestampOutliers[VideoFrame] = TimestampOutliers(
            self._usual_length, partial(findings.lose, _REPAIRED)
        )
        # With B-frames, these files give the last frame's length to the packet that is stored last.
        self._stated_end: int | None = None
        if stream.container.format.name.startswith("mov,") and self._decoder.has_b_frames:
            self._stated_end = (stream.start_time or 0) + (stream.duration or 0)
        self._index = stream.index_entries

    def stamp(self, packet: "AnyPacket | None", frames: list[VideoFrame]) -> list[VideoFrame]:
        """Takes the frames that came out when this packet went in. None is the end."""
        if self._is_disordered and packet is not None and packet.dts is not None:
            self._slots.append(packet.dts)
        ready = [self._as_stated(frame) for frame in frames]
        if not self._is_live:
            ready = [each for stated in ready for each in self._outliers.take(stated)]
        if packet is None:
            ready += self._outliers.rest()
        result = [self._stamped(each) for each in ready]
        for frame, following in itertools.pairwise(result):
            frame.duration = min(frame.duration, (following.pts or 0) - (frame.pts or 0))
        if packet is None and result and self._stated_end:
            last = result[-1]
            rest = self._stated_end - (last.pts or 0)
            is_the_last_listed = self._index and self._index[-1].timestamp <= (last.pts or 0)
            last.duration = (
                rest if is_the_last_listed and rest > 2 * last.duration else last.duration
            )
        return result

    def _as_stated(self, frame: VideoFrame) -> Stamped[VideoFrame]:
        time = self._time_of(frame)
        time = self._due if time is None else time
        is_known = frame.duration > (0 if self._trusts_lengths else 1)
        length = frame.duration if is_known else self._usual_length
        self._due = time + length
        return Stamped(frame, time, length)

    def _time_of(self, frame: VideoFrame) -> int | None:
        if not self._is_disordered:
            return None if self._is_raw else frame.pts
        # AVI has a slot for each frame, and the frames fill them in the order shown. A slot from
        # further back than the decoder delays belonged to a packet that gave no frame.
        slots, delay = self._slots, self._decoder.reorder_depth
        while frame.dts is not None and len(slots) > delay + 1 and slots[delay + 1] <= frame.dts:
            slots.popleft()
        return slots.popleft() if slots else None

    def _stamped(self, stated: Stamped[VideoFrame]) -> VideoFrame:
        frame, pts, length = stated
        if self._last_pts is not None and pts <= self._last_pts:
            if (self._last_pts - pts) * self._time_base > 1:
                self._findings.lose(
                    "the frames' times run backwards, so some are shown only briefly"
                )
            pts = self._last_pts + 1
        frame.pts, frame.duration, frame.time_base = pts, length, self._time_base
        self._last_pts = pts
        return frame
