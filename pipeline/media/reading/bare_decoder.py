"""Decoding with no repairs and no watch for damage, for a caller that knows which frames must come.
Many hardware decoders at once are limited by the Python that runs for each frame."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction

import av
from av import VideoFrame
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ..codecs.sequence_header import SequenceHeaderTracker
from ..ffmpeg_log import log
from ..quirks import AnyPacket, codec_name, fraction
from .colour_tracker import ColourTags


class BareDecoder:
    def __init__(
        self,
        container: InputContainer,
        video: VideoStream,
        context: VideoCodecContext,
        aspect: Fraction,
        colours: ColourTags,
    ) -> None:
        """The aspect and the colours are those of the file's first frame."""
        self._container, self._video, self._context = container, video, context
        self._aspect, self._colours = aspect, colours
        self._announced: object = aspect  # as PyAV states it, which is quicker to compare
        # What HEVC marks as no reference can still be one for the layers above its own.
        self._can_skip = codec_name(video) == "h264"
        self._headers = SequenceHeaderTracker(video)
        self._keyframe: int | None = None
        self._packets: Iterator[AnyPacket] = iter(())
        self._decoded: deque[VideoFrame] = deque()

    def start_at(self, keyframe: int) -> None:
        self._keyframe = keyframe

    def frame_at(self, pts: int) -> VideoFrame | None:
        """Times rise from each start on. None as soon as anything is unusual."""
        try:
            if self._keyframe is not None:
                self._seek(self._keyframe)
            while self._decoded or self._decode_towards(pts):
                frame = self._decoded.popleft()
                if frame.is_corrupt or frame.pts is None or frame.pts > pts:
                    return None
                if frame.key_frame and ColourTags.of(frame).departs_from(self._colours):
                    return None
                if frame.pts == pts:
                    return frame
        except av.FFmpegError:
            pass
        return None

    def _seek(self, keyframe: int) -> None:
        self._container.seek(keyframe, stream=self._video)
        self._context.flush_buffers()
        self._decoded.clear()
        self._keyframe, self._packets = None, self._container.demux(self._video)

    def _decode_towards(self, pts: int) -> bool:
        """Until some frame comes out. False at the end, or at a change of shape."""
        for packet in self._packets:
            if packet.is_keyframe and self._headers.has_changed(packet):
                break
            with log.muted():
                if self._can_skip and packet.pts is not None and packet.pts < pts:
                    self._decoded += self._decode_if_needed(packet)
                else:
                    self._decoded += self._context.decode(packet)
            if not self._keeps_its_aspect():
                break
            if self._decoded:
                return True
        return False

    def _decode_if_needed(self, packet: AnyPacket) -> list[VideoFrame]:
        """A frame that isn't wanted is decoded only if others refer to it."""
        self._context.skip_frame = "NONREF"
        try:
            return self._context.decode(packet)
        finally:
            self._context.skip_frame = "DEFAULT"

    def _keeps_its_aspect(self) -> bool:
        announced = self._context.sample_aspect_ratio
        if announced != self._announced and fraction(announced, 1) != self._aspect:
            return False
        self._announced = announced
        return True
