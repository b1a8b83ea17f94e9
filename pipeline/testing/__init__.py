"""Helpers for regression tests on video. The pytest fixtures load by themselves."""

from typing import TYPE_CHECKING

from ..lazy import lazy_exports

if TYPE_CHECKING:
    from ..checks.hashes import frame_hash, read_frames
    from ..checks.verification import Verdict, verify
    from .assertions import assert_frames_match
    from .clips import make_clip, make_frames

__all__ = [
    "Verdict",
    "assert_frames_match",
    "frame_hash",
    "make_clip",
    "make_frames",
    "read_frames",
    "verify",
]

_HOMES = {
    ".assertions": ["assert_frames_match"],
    ".clips": ["make_clip", "make_frames"],
    "..checks.hashes": ["frame_hash", "read_frames"],
    "..checks.verification": ["Verdict", "verify"],
}

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _HOMES)
