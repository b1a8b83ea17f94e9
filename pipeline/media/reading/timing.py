"""Puts packets on one timeline that only goes forward."""

import itertools
import math
from collections.abc import Sequence
from fractions import Fraction

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from ...findings import Findings
from ..quirks import AnyPacket, codec_name, fraction, has_flag

HIGHEST_USUAL_RATE = 240
_LONGEST_GAP = 10  # seconds; in a broadcast stream, a longer one is a jump of the clock


def frame_rate(stream: VideoStream) -> Fraction:
    guessed, average = fraction(stream.guessed_rate), fraction(stream.average_rate)
    if has_flag(stream.container.format, "no_timestamps") or not average:
        return guessed or Fraction(25)
    # The guess is the finest grid that the times fit: fields, or the time base if they vary.
    return guessed if 0 < guessed < 1.9 * average else average


def measured_rate(stated: Fraction, packets: Sequence[AnyPacket]) -> Fraction:
    """For a file that gives its clock's rate for its frames', as browsers' recordings do."""
    times = sorted(each.pts * fraction(each.time_base) for each in packets if each.pts is not None)
    if len(times) < 2 or times[-1] == times[0]:
        return stated
    gaps = sorted(later - earlier for earlier, later in itertools.pairwise(times))
    usual = [gap for gap in gaps if gap <= 3 * gaps[len(gaps) // 2]]  # pauses don't count
    measured = len(usual) / sum(usual, Fraction(0)) if any(usual) else stated
    return Fraction(max(round(measured), 1)) if measured < stated / 2 else stated


def has_frame_times(stream: VideoStream) -> bool:
    """False for raw streams, and for AVI that may reorder frames: we work their times out."""
    may_reorder = stream.codec_context.has_b_frames or codec_name(stream) in ("h264", "hevc")
    is_disordered = stream.container.format.name == "avi" and may_reorder
    return not (has_flag(stream.container.format, "no_timestamps") or is_disordered)


def shift_packet(packet: AnyPacket, ticks: int) -> None:
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks


class TimestampFixer:
    """Keeps timestamps rising. MPEG-TS and MPEG-PS take them from a clock that can start anywhere,
    and jump."""

    def __init__(
        self, container: InputContainer, findings: Findings, is_live: bool = False
    ) -> None:
        self.can_jump = has_flag(container.format, "ts_discont") and container.format.name != "ogg"
        self.jumps: list[float] = []
        self.shift = Fraction(0)
        self._findings = findings
        self._offsets: dict[int, Fraction] = {}
        self._due: dict[int, Fraction] = {}
        self._before_jump: dict[
            int, tuple[Fraction, Fraction]
        ] = {}  # each track's offset, and what was due
        start = Fraction(container.start_time or 0, av.time_base)
        if (self.can_jump or is_live) and start > _LONGEST_GAP:
            self.shift = -start
            findings.note(f"the input's clock starts at {float(start):.3f} s, the output's at 0")
        self._offset = self.shift

    def forget(self) -> None:
        """Call after a seek, which is no jump."""
        self._due.clear()

    def place(self, packet: AnyPacket) -> None:
        if not self.can_jump and self.shift:
            shift_packet(packet, round(self.shift / fraction(packet.time_base)))
        if not self.can_jump or packet.dts is None:
            return
        time_base, track = fraction(packet.time_base), packet.stream_index
        offset = self._offset
        if packet.stream and packet.stream.type in ("audio", "video"):
            offset, time = self._offsets.get(track, self._offset), packet.dts * time_base
            due = self._due.get(track, time + offset)
            if not -0.25 < time + offset - due < _LONGEST_GAP:
                offset = self._follow_jump(track, time, offset, due)
            self._offsets[track] = offset
            self._due[track] = time + offset + (packet.duration or 0) * time_base
        shift_packet(packet, math.ceil(offset / time_base))

    def _follow_jump(self, track: int, time: Fraction, offset: Fraction, due: Fraction) -> Fraction:
        earlier = self._before_jump.pop(track, None)
        if earlier and 0 <= time + earlier[0] - earlier[1] < 1 and self.jumps:
            self._offset = earlier[0]  # one timestamp was wrong, and the clock never jumped
            return self._offset
        self._before_jump[track] = offset, due
        # The first track to jump sets the new offset and the others follow, in sync.
        if abs(time + self._offset - due) > 2 or offset == self._offset:
            self._offset = max(self._due.values()) - time
            self.jumps.append(float(due))
            self._findings.note("the input's clock jumps; the output's runs on")
        return self._offset
