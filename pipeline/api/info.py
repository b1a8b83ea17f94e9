"""`info`: what a file holds."""

from ..findings import Findings
from ..media.info import MediaInfo, describe
from ..media.origins import Readable
from ..media.reading.source import Source
from ..media.sequences import local_origin


def info(src: Readable) -> MediaInfo:
    """Describes a video, given as a path, bytes or a binary file object. It decodes one frame."""
    with Source(local_origin(src), Findings(silent=True), threads=1) as source:
        return describe(source)
