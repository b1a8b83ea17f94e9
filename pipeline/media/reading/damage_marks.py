"""Marks the frames that are damaged, and those that were predicted from one."""

from collections import deque

from av import VideoFrame

from ..frame_notes import notes_on
from .pending_packets import PendingPacket, PendingPackets

_KEYFRAMES_KEPT = 40  # more than are ever inside a decoder


class DamageMarks:
    """Marks damaged frames, and those that were predicted from one. A B-frame is shown before a
    frame that it refers to. So each is held back until all that were decoded before it have come
    out, with their own verdicts."""

    def __init__(self, pending: PendingPackets) -> None:
        self._pending = pending
        self._held: deque[tuple[VideoFrame, PendingPacket | None]] = deque()
        self._keyframes: deque[PendingPacket] = deque(maxlen=_KEYFRAMES_KEPT)
        self._damaged: list[int] = []  # the numbers of packets that others may refer to
        self._latest_pts: int | None = None

    def see_packet(self, entry: PendingPacket) -> None:
        if entry.packet.is_keyframe:
            self._keyframes.append(entry)

    def see_damage(self, entry: PendingPacket) -> None:
        if self._pending.may_be_a_reference(entry):
            self._damaged.append(entry.number)

    def see_frame(self, frame: VideoFrame, entry: PendingPacket | None, is_damaged: bool) -> None:
        self._held.append((frame, entry))
        self._latest_pts = frame.pts
        if is_damaged:
            _mark(frame)
            if entry:
                self.see_damage(entry)

    def released(self, is_the_end: bool) -> list[VideoFrame]:
        frames = []
        while self._held:
            frame, entry = self._held[0]
            if entry:
                lost, is_waiting = self._pending.earlier_than(entry, self._latest_pts)
                if is_waiting and not is_the_end:
                    break
                damaged = [
                    *self._damaged,
                    *(each.number for each in lost if self._pending.may_be_a_reference(each)),
                ]
                if any(self._start_for(entry) <= number < entry.number for number in damaged):
                    _mark(frame)
            frames.append(self._held.popleft()[0])
        return frames

    def _start_for(self, entry: PendingPacket) -> int:
        """The keyframe that it goes back to. In an open GOP, that is the one before the last."""
        for keyframe in reversed(self._keyframes):
            is_leading = (entry.pts or 0) < (keyframe.pts or 0)
            if keyframe.number <= entry.number and not is_leading:
                return keyframe.number
        return 0


def _mark(frame: VideoFrame) -> None:
    frame.opaque = notes_on(frame)._replace(is_damaged=True)
