"""The command that describes a file."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from .flags import Json
from .terminal import running, say, say_json

if TYPE_CHECKING:
    from ..media.info import MediaInfo, VideoInfo


def info(file: Annotated[str, typer.Argument(metavar="FILE")], as_json: Json = False) -> None:
    """Describe a video: its tracks, picture, colour, date, place and chapters.

    \b
    Examples:
      vidkernel info in.mp4
      vidkernel info in.mp4 --json
    """
    with running():
        from ..api.info import info

        found = info(file)
    if as_json:
        say_json(dataclasses.asdict(found))
        return
    say(f"{found.name}: {found.container}" + f", {_time(found.seconds or 0)}" * bool(found.seconds))
    for name, text in _rows(found):
        if text:
            say(f"  {name:10} {text}")


def _rows(found: "MediaInfo") -> Iterator[tuple[str, str | None]]:
    yield from _picture_rows(found.video)
    for track in found.tracks:
        rate = f"{track.sample_rate} Hz" if track.sample_rate else None
        codec = None if track.codec == "unknown" else track.codec
        details = [track.kind, codec, rate, track.channel_layout, track.language, track.title]
        yield f"track {track.index}", ", ".join(filter(None, details))
    yield from [("date", found.date), ("place", found.place), ("timecode", found.timecode)]
    for chapter in found.chapters:
        yield "chapter", f"{_time(chapter.start)} {chapter.title}"


def _picture_rows(video: "VideoInfo") -> Iterator[tuple[str, str | None]]:
    size, stored = f"{video.width}x{video.height}", f"{video.stored_width}x{video.stored_height}"
    details = [
        size + f" (stored as {stored})" * (size != stored),
        f"{video.rate:.5g} fps",
        f"{video.frames} frames" if video.frames else None,
        video.pixel_format,
        video.first_field and f"interlaced, {video.first_field} field first",
    ]
    yield "picture", ", ".join(filter(None, details))
    yield (
        "colour",
        f"matrix {video.matrix}, primaries {video.primaries}, transfer {video.transfer}, "
        f"{'full' if video.full_range else 'limited'} range",
    )
    yield "HDR", ", ".join(video.hdr)
    spacing = video.keyframe_seconds
    yield "keyframes", f"every {spacing:.3g} s" if spacing else "no second one was found"


def _time(seconds: float) -> str:
    """As --start takes it."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
