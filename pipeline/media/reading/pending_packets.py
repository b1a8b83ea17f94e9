"""Counts packets into a decoder against the frames that come out. Decoders drop what they can't
make sense of, often with no error."""

from collections.abc import Callable
from dataclasses import dataclass

from av import VideoFrame
from av.video.stream import VideoStream

from ..codecs.nal_units import NalReader
from ..quirks import AnyPacket, codec_name
from .timing import has_frame_times

_LONGEST_REORDERING = 128  # packets; four times that of the deepest pyramids in use
_FIRST_LABEL = -(1 << 62)  # for packets with no time of their own to be known by
_MARKER_BYTES = 32  # a packet this small can only say "no change", or end a sequence
_HEVC_SKIPPED_LEADING = (8, 9)  # pictures that a decoder is to drop after a splice
_PICTURE_START_CODES = {
    "mpeg1video": b"\0\0\1\0",
    "mpeg2video": b"\0\0\1\0",
    "mpeg4": b"\0\0\1\xb6",
}


@dataclass(kw_only=True)
class PendingPacket:
    """A packet that went into the decoder."""

    packet: AnyPacket
    number: int
    label: int  # the pts that the decoder sees, and gives back on the frame
    pts: int | None
    time: float
    may_be_second_field: bool = False


class PendingPackets:
    """The packets whose frames haven't come out of the decoder yet."""

    def __init__(self, stream: VideoStream) -> None:
        self._codec, self._extradata = codec_name(stream), stream.codec_context.extradata
        self._has_times = has_frame_times(stream)
        self._count = self._latest_number = 0
        self._by_label: dict[int, PendingPacket] = {}
        self._by_number: dict[int, PendingPacket] = {}
        self._first_two: list[PendingPacket] = []  # of those that gave frames, in the order stored
        self._first_pts: int | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._first_two)

    def enter(self, packet: AnyPacket, time: float) -> PendingPacket:
        label = packet.pts
        if label is None or (label in self._by_label and not packet.is_discard):
            label = _FIRST_LABEL + self._count
        entry = PendingPacket(
            packet=packet, number=self._count, label=label, pts=packet.pts, time=time
        )
        self._count += 1
        if not packet.is_discard:
            self._by_label[label] = self._by_number[entry.number] = entry
        return entry

    def is_awaited(self, frame: VideoFrame) -> bool:
        return frame.pts in self._by_label

    def is_open(self, entry: PendingPacket) -> bool:
        return entry.number in self._by_number

    def match(self, frame: VideoFrame) -> PendingPacket | None:
        """Also gives the frame its packet's own pts back."""
        if frame.pts is None or (entry := self._by_label.get(frame.pts)) is None:
            if frame.pts is not None and frame.pts < _FIRST_LABEL // 2:
                frame.pts = None  # a second frame from one packet
            return None
        self._remove(entry)
        frame.pts, self._latest_number = entry.pts, entry.number
        if not self._first_two:
            self._first_pts = entry.pts
        if len(self._first_two) < 2 or entry.number < self._first_two[1].number:
            self._first_two = sorted([*self._first_two, entry], key=lambda each: each.number)[:2]
        if frame.interlaced_frame and (following := self._by_number.get(entry.number + 1)):
            following.may_be_second_field = self._codec == "h264"
        return entry

    def missing(self) -> list[PendingPacket]:
        """Those that should have given a frame, and haven't yet."""
        return [entry for entry in self._by_number.values() if self._owes_a_frame(entry)]

    def earlier_than(
        self, entry: PendingPacket, latest_pts: int | None
    ) -> tuple[list[PendingPacket], bool]:
        """Of the packets before it that have given no frame: those that never will, since a later
        one has been shown, and whether any other still may."""
        lost: list[PendingPacket] = []
        for other in self._by_number.values():
            if other.number >= entry.number:
                break
            if not (self._has_times and other.pts is not None and latest_pts is not None):
                if self._owes_a_frame(other):
                    return lost, True
            elif other.pts > latest_pts:
                return lost, True
            elif self._owes_a_frame(other):
                lost.append(other)
        return lost, False

    def may_be_a_reference(self, entry: PendingPacket) -> bool:
        if self._codec != "h264":
            return True
        reader = NalReader(self._codec, self._extradata)
        slices = [*filter(reader.is_slice, reader.units(bytes(entry.packet)))]
        return not slices or any(unit[0] >> 5 for unit in slices)

    def give_up_overdue(self) -> list[PendingPacket]:
        oldest = next(iter(self._by_number), self._count)
        limit = self._latest_number - _LONGEST_REORDERING
        return self.give_up(lambda entry: entry.number < limit) if oldest < limit else []

    def give_up(self, is_due: Callable[[PendingPacket], bool]) -> list[PendingPacket]:
        """Stops waiting for some, and gives those of them whose frames are lost."""
        due = [entry for entry in self._by_number.values() if is_due(entry)]
        for entry in due:
            self._remove(entry)
        return [entry for entry in due if self._owes_a_frame(entry)]

    def _remove(self, entry: PendingPacket) -> None:
        del self._by_label[entry.label], self._by_number[entry.number]

    def _owes_a_frame(self, entry: PendingPacket) -> bool:
        if entry.may_be_second_field or self._precedes_the_start(entry):
            return False
        return shows_a_picture(bytes(entry.packet), self._codec, self._extradata)

    def _precedes_the_start(self, entry: PendingPacket) -> bool:
        """A recording may start between keyframes, or at one whose next packets refer further
        back."""
        first_two = self._first_two
        if not first_two or entry.number < first_two[0].number:
            return True
        if self._has_times and entry.pts is not None and self._first_pts is not None:
            return entry.pts < self._first_pts
        return len(first_two) < 2 or entry.number < first_two[1].number


def shows_a_picture(packet: bytes, codec: str, extradata: bytes | None) -> bool:
    """True also for a packet that makes no sense."""
    if codec in ("h264", "hevc"):
        reader = NalReader(codec, extradata)
        units, skipped = reader.units(packet), _HEVC_SKIPPED_LEADING if codec == "hevc" else ()
        slices = [unit for unit in units if reader.is_slice(unit)]
        return not units or any(reader.kind(unit) not in skipped for unit in slices)
    if codec == "vp8":
        return bool(packet[0] & 0x10) or not any(packet[:3])
    if codec == "vp9":
        flags = packet[0] << (packet[0] & 0x30 == 0x30)  # profile 3 has one bit more before them
        is_header, shows_an_earlier, is_shown = packet[0] >> 6 == 2, flags & 8, flags & 2
        return bool(not is_header or shows_an_earlier or is_shown)
    if (
        codec in _PICTURE_START_CODES
        and packet.startswith(b"\0\0\1")
        and _PICTURE_START_CODES[codec] not in packet
    ):
        return False
    return len(packet) > _MARKER_BYTES
