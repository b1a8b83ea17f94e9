"""Keeps one stretch's colour tags out of the next, as where recordings were joined.

Some of FFmpeg's decoders keep a header's tags until another header states different ones. A
stretch without tags would then get its colours from whatever happened to be decoded before it. We
give it those of the file's first frame.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple, Self

import av
from av import VideoFrame
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ...picture.description import UNSPECIFIED, UNSTATED_RANGE
from ..codecs.extradata import header_on
from ..codecs.nal_units import NalReader
from ..ffmpeg_log import log
from ..quirks import AnyPacket, codec_name

_KEEP_OLD_TAGS = ("h264", "mpeg2video")
_H264_SEQUENCE_HEADER = 7
_MPEG2_SEQUENCE_HEADER = b"\0\0\1\xb3"


class ColourTags(NamedTuple):
    """A frame's four colour tags."""

    color_range: int = UNSTATED_RANGE
    colorspace: int = UNSPECIFIED
    color_primaries: int = UNSPECIFIED
    color_trc: int = UNSPECIFIED

    @classmethod
    def of(cls, holder: VideoFrame | VideoCodecContext) -> Self:
        return cls(holder.color_range, holder.colorspace, holder.color_primaries, holder.color_trc)

    def put_on(self, holder: VideoFrame | VideoCodecContext) -> None:
        holder.color_range, holder.colorspace, holder.color_primaries, holder.color_trc = self

    def departs_from(self, first: "ColourTags") -> bool:
        """Whether it states a tag that the first doesn't."""
        return any(
            tag not in (first_tag, unstated)
            for tag, first_tag, unstated in zip(self, first, ColourTags(), strict=True)
        )


class ColourTracker:
    """Corrects the colour tags that a decoder keeps from earlier frames. It has work only where the
    tags depart from the first frame's."""

    def __init__(
        self, stream: VideoStream, first: ColourTags, new_decoder: Callable[[], VideoCodecContext]
    ) -> None:
        self._codec, self._extradata = codec_name(stream), stream.codec_context.extradata
        self._first, self._new_decoder = first, new_decoder
        self._correction: ColourTags | None = None

    def correct(self, frame: VideoFrame, packet: "AnyPacket | None") -> None:
        """Takes each frame in the order shown, with the packet that it came from."""
        if packet is not None and packet.is_keyframe and self._codec in _KEEP_OLD_TAGS:
            if not ColourTags.of(frame).departs_from(self._first):
                self._correction = None
            elif self._has_a_header(packet):
                self._correction = self._tags_in(packet)
        if self._correction:
            self._correction.put_on(frame)

    def _has_a_header(self, keyframe: AnyPacket) -> bool:
        if self._codec == "mpeg2video":
            return _MPEG2_SEQUENCE_HEADER in bytes(keyframe)
        reader = NalReader(self._codec, self._extradata)
        kinds = map(reader.kind, reader.units(bytes(keyframe)))
        return header_on(keyframe) is not None or _H264_SEQUENCE_HEADER in kinds

    def _tags_in(self, keyframe: AnyPacket) -> ColourTags | None:
        """Asks a decoder that has seen nothing else. None if the keyframe is damaged."""
        decoder = self._new_decoder()
        decoder.thread_count = 1
        self._first.put_on(decoder)
        with log.muted(), contextlib.suppress(av.FFmpegError):
            decoder.decode(keyframe)
            return ColourTags.of(decoder)
        return None
