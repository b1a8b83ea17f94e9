"""Notices a change of aspect ratio in the middle of a stream, as between a film and its adverts."""

from fractions import Fraction

from av import VideoFrame
from av.video.codeccontext import VideoCodecContext

from ..filtering import describe_frame
from ..frame_notes import notes_on
from ..quirks import fraction

_LONGEST_DELAY = 64  # frames, from a decoder's reading of a header to its giving that frame


class AspectTracker:
    """Marks the frames whose aspect ratio isn't the first one's. Asking a frame is slow, so that is
    done only after the decoder has seen a change."""

    def __init__(self, decoder: VideoCodecContext) -> None:
        self._decoder = decoder
        self._announced = self._decoder.sample_aspect_ratio
        self._first: Fraction | None = None
        self._current: Fraction | None = None
        self._to_ask = 0

    def marked(self, frames: list[VideoFrame]) -> list[VideoFrame]:
        for frame in frames:
            announced = self._decoder.sample_aspect_ratio
            if self._first is None:
                self._announced, self._first = announced, fraction(announced, 1)
                self._current = self._first
            if announced != self._announced:
                self._announced, self._to_ask = announced, _LONGEST_DELAY
            if self._to_ask:
                self._current = describe_frame(frame).aspect
                has_arrived = self._current == fraction(announced, 1)
                self._to_ask = 0 if has_arrived else self._to_ask - 1
            if self._current is not self._first and self._current != self._first:
                frame.opaque = notes_on(frame)._replace(aspect=self._current)
        return frames
