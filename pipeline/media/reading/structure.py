"""Picks the walk for a file's structure."""

import importlib

from ..origins import Origin
from ..walks.flaws import Flaws, Seen

_WALKS = {
    "avi": "avi",
    "flv": "flv",
    "matroska": "matroska",
    "mov": "quicktime",
    "mpegts": "transport",
}


def flaws_in(origin: Origin, demuxer: str, seen: Seen) -> Flaws:
    kind = _WALKS.get(demuxer.partition(",")[0])
    if kind is None or not origin.can_reread:
        return Flaws()
    walk = importlib.import_module(f"..walks.{kind}_walk", __package__).walk
    try:
        with origin.reread() as file:
            flaws: Flaws = walk(file, seen)
    except OSError:  # as when it was moved meanwhile; the demuxer has read it all the same
        return Flaws()
    return flaws
