"""What browsers, phones and editors can't open, though FFmpeg can."""

from ...picture.formats import FORMATS, PixelFormat
from .encoding import Encoding

# The deepest 4:2:0 that they open in each codec.
_MOST_BITS = {"h264": 8, "hevc": 10, "av1": 10, "vp9": 10}


def plays_in_mp4(codec: str) -> bool:
    return codec in _MOST_BITS


def playable_format(codec: str, given: PixelFormat) -> PixelFormat:
    return FORMATS["yuv420p10le" if given.depth > 8 < _MOST_BITS.get(codec, 8) else "yuv420p"]


def playback_notes(encoding: Encoding) -> list[str]:
    codec, form, container = encoding.codec, encoding.picture.format, encoding.container
    is_plain = form.subsampling == (2, 2) and form.depth <= _MOST_BITS.get(codec, 8)
    if codec in ("h264", "hevc") and not is_plain:
        fix = "tonemap,format=yuv420p" if encoding.picture.is_hdr else "format=yuv420p"
        return [
            f"many players can't open {codec} in {form.name}; to share it, end the chain with {fix}"
        ]
    if (container.name == "mp4" and not plays_in_mp4(codec)) or (
        container.is_quicktime and codec == "ffv1"
    ):
        return [
            f"many players can't open {codec} in {container.name}; to share it, use --codec h264"
        ]
    return []
