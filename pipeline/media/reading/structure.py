"""Picks the walk for a file's structure."""

import importlib

from ..containers.corruption import Flaws, Seen
from ..origins import Origin

_WALKS = {
    "avi": "avi",
    "flv": "flv",
    "matroska": "matroska",
    "mov": "quicktime",
    "mpegts": "mpegts",
}


def flaws_in(origin: Origin, demuxer: str, seen: Seen) -> Flaws:
    kind = _WALKS.get(demuxer.partition(",")[0])
    if kind is None or not origin.can_reread:
        return Flaws()
    walk = importlib.import_module(f"..containers.{kind}_check", __package__).walk
    try:
        with origin.reread() as file:
            flaws: Flaws = walk(file, seen)
    except OSError:  # as when it was moved meanwhile; the demuxer has read it all the same
        return Flaws()
    return flaws
