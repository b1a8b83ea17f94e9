"""Picks the check of a file's structure that suits its container."""

import importlib

from ..containers.corruption import Corruption, Seen
from ..origins import Origin

_CHECKS = {
    "avi": "avi",
    "flv": "flv",
    "matroska": "matroska",
    "mov": "quicktime",
    "mpegts": "mpegts",
}


def corruption_in(origin: Origin, demuxer: str, seen: Seen) -> Corruption:
    kind = _CHECKS.get(demuxer.partition(",")[0])
    if kind is None or not origin.can_reread:
        return Corruption()
    check = importlib.import_module(f"..containers.{kind}_check", __package__).check
    try:
        with origin.reread() as file:
            corruption: Corruption = check(file, seen)
    except OSError:  # as when it was moved meanwhile; the demuxer has read it all the same
        return Corruption()
    return corruption
