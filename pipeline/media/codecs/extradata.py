"""A track of MP4 or MOV can have several headers for its decoder, as when two recordings were
joined. The demuxer gives one only with the packet at which it changes, which a seek may pass by."""

from typing import Final

from av.container import InputContainer
from av.video.stream import VideoStream

from ..containers.boxes import Box, stated_count
from ..quirks import AnyPacket, add_side_data, is_quicktime

_SIDE_DATA: Final = "new_extradata"


def has_several_headers(track: Box | None) -> bool:
    descriptions = track and track.find(b"mdia", b"minf", b"stbl", b"stsd")
    return bool(descriptions and stated_count(descriptions) > 1)


def header_on(packet: AnyPacket) -> bytes | None:
    return bytes(packet.get_sidedata(_SIDE_DATA)) if packet.has_sidedata(_SIDE_DATA) else None


def add_header(packet: AnyPacket, header: bytes) -> None:
    add_side_data(packet, _SIDE_DATA, header)


class Headers:
    """Follows a track's changes of extradata. Once the header has changed, it goes with each
    keyframe, so that any can be started from."""

    def __init__(self, container: InputContainer, video: VideoStream) -> None:
        self._container, self._video = container, video
        self._can_change = is_quicktime(container)
        self._first: bytes | None = None
        self._current: bytes | None = None

    def see(self, keyframe: AnyPacket) -> None:
        if not self._can_change:
            return
        if header := header_on(keyframe):
            self._current = header
        elif self._current:
            add_header(keyframe, self._current)
        self._first = self._first or self._current or self._video.codec_context.extradata

    def rewind(self) -> None:
        """Before a seek. The demuxer may have met a change in packets that it read ahead and now
        drops, so it is put back on the first header."""
        self._container.seek(self._video.index_entries[0].timestamp, stream=self._video)
        next(self._container.demux(self._video))
        self._current = self._first
