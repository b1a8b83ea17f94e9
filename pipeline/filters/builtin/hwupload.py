"""Frames go to the device by themselves, so this only lets FFmpeg's chains be pasted."""

from ..registry import BuiltIn
from .null import nothing

FILTER = BuiltIn(
    make=nothing, summary="Does nothing, so that FFmpeg's chains can be pasted.", for_ffmpeg=None
)
