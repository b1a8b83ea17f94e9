"""Puts packets and frames on one timeline that only goes forward."""

import math
from collections import deque
from fractions import Fraction

import av
from av import VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from ...findings import Findings
from ..quirks import AnyPacket, codec_name, fraction, has_flag

_LONGEST_GAP = 10  # seconds; in a broadcast stream, a longer one is a jump of the clock


def frame_rate(stream: VideoStream) -> Fraction:
    guessed, average = fraction(stream.guessed_rate), fraction(stream.average_rate)
    if has_flag(stream.container.format, "no_timestamps") or not average:
        return guessed or Fraction(25)
    # The guess is the finest grid that the stamps fit: fields, or a whole clock if they vary.
    return guessed if 0 < guessed < 1.9 * average else average


def has_frame_times(stream: VideoStream) -> bool:
    """False for raw streams, and for AVI that may reorder frames: we work their times out."""
    may_reorder = stream.codec_context.has_b_frames or codec_name(stream) in ("h264", "hevc")
    is_disordered = stream.container.format.name == "avi" and may_reorder
    return not (has_flag(stream.container.format, "no_timestamps") or is_disordered)


class Timeline:
    """MPEG-TS and MPEG-PS stamp packets from a clock that can start anywhere, and jump."""

    def __init__(self, container: InputContainer, findings: Findings) -> None:
        self.can_jump = has_flag(container.format, "ts_discont") and container.format.name != "ogg"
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
        if packet.stream and packet.stream.type in ("audio", "video"):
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

    def __init__(self, stream: VideoStream) -> None:
        self._tick = fraction(stream.time_base)
        self._usual_length = max(round(1 / (frame_rate(stream) * self._tick)), 1)
        self._is_raw = has_flag(stream.container.format, "no_timestamps")
        self._is_disordered = not self._is_raw and not has_frame_times(stream)
        self._decoder = stream.codec_context
        self._slots: deque[int] = deque()
        self._last: tuple[int, int] | None = None

    def stamp(self, packet: "AnyPacket | None", frames: list[VideoFrame]) -> list[VideoFrame]:
        """Takes the frames that came out when this packet went in."""
        if self._is_disordered and packet is not None and packet.dts is not None:
            self._slots.append(packet.dts)
        return [self._stamped(frame, self._time_of(frame)) for frame in frames]

    def _time_of(self, frame: VideoFrame) -> int | None:
        if not self._is_disordered:
            return None if self._is_raw else frame.pts
        # AVI has a slot for each frame, and the frames fill them in the order shown. A slot from
        # further back than the decoder delays belonged to a packet that gave no frame.
        slots, delay = self._slots, self._decoder.reorder_depth
        while frame.dts is not None and len(slots) > delay + 1 and slots[delay + 1] <= frame.dts:
            slots.popleft()
        return slots.popleft() if slots else None

    def _stamped(self, frame: VideoFrame, pts: int | None) -> VideoFrame:
        if self._last:
            last_pts, last_length = self._last
            pts = last_pts + last_length if pts is None else max(pts, last_pts + 1)
        frame.pts, frame.time_base = pts or 0, self._tick
        if frame.duration <= 0:
            frame.duration = self._usual_length
        self._last = pts or 0, frame.duration
        return frame
