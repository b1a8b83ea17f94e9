"""What browsers, phones and editors can't open, though FFmpeg can."""

from .encoding import Encoding

_USUAL_IN_MP4 = {"h264", "hevc", "av1", "vp9", "mpeg4"}


def playback_notes(encoding: Encoding) -> list[str]:
    codec, form, container = encoding.codec, encoding.picture.format, encoding.container
    is_420 = form.subsampling == (2, 2)
    if (codec == "h264" and not (is_420 and form.depth == 8)) or (
        codec == "hevc" and not (is_420 and form.depth <= 10)
    ):
        fix = "tonemap,format=yuv420p" if encoding.picture.is_hdr else "format=yuv420p"
        return [
            f"many players can't open {codec} in {form.name}; to share it, end the chain with {fix}"
        ]
    if (container.name == "mp4" and codec not in _USUAL_IN_MP4) or (
        container.is_quicktime and codec == "ffv1"
    ):
        return [
            f"many players can't open {codec} in {container.name}; to share it, use --codec h264"
        ]
    return []
