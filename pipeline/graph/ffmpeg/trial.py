"""Finds out what FFmpeg's filters make of a stream, by sending blank frames through them. PyAV
can't read a link's properties, so `showinfo` prints those behind each filter."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from av import VideoFrame

from ...errors import Error
from ...filters.ffmpeg_filter import FFmpegFilter
from ...media.av_frames import blank_frame, device_format
from ...media.ffmpeg_log import log
from ...media.filtering import Labeller, describe_frame, filter_graph
from ...media.quirks import fraction
from ...picture.description import UNSPECIFIED, Clock, Picture, Stream
from ...picture.extras import Extras
from ...picture.formats import FORMATS, PixelFormat
from ..ports import INPUT, Port
from .live_graph import FFmpegGraph, LiveGraph

_FRAME_COUNTS = (1, 8, 256)  # most filters give a frame for one, at the latest when it ends
_RATE = re.compile(r"config in time_base: \d+/\d+, frame_rate: ([1-9]\d*)/([1-9]\d*)")
_FORMAT = re.compile(r" fmt:(\w+) ")
# These change the pixel format because that is their job.
_CONVERTERS = """
    alphaextract ciescope colorspace elbg extractplanes format histogram mergeplanes noformat
    palettegen paletteuse thistogram vectorscope waveform
"""

_KEEP_COLOURS = """
    bwdif crop fps hflip null pad rotate select setdar setpts setsar transpose trim vflip yadif
"""
_MOVERS = """
    crop deshake displace field framepack geq hflip hstack il lenscorrection pad remap rotate scroll
    shear stereo3d swaprect tile transpose untile v360 vflip vstack xstack zoompan
"""


class Trial(NamedTuple):
    streams: tuple[Stream, ...]
    losses: tuple[str, ...]
    endings: dict[Port, str]  # the format to end in, where FFmpeg's own choice is none of ours


class _Seen(NamedTuple):
    frames: list[VideoFrame]  # each output's first
    printed: dict[Port, str]


def try_out(graph: FFmpegGraph, streams: Sequence[Stream]) -> Trial:
    seen = _send_blanks(graph, streams)
    video = streams[graph.video_inputs[0] if graph.video_inputs else 0]
    losses, has_slipped = _conversions(graph, streams, seen.printed)
    results, endings = [], {}
    for port, frame in zip(graph.outputs, seen.frames, strict=True):
        if not device_format(frame.format.name) or "f32" in frame.format.name:
            has_alpha = any(component.is_alpha for component in frame.format.components)
            endings[port] = "gbrap16le" if has_alpha else "gbrp16le"
            frame = _through(frame, endings[port])
        picture = replace(
            _describe(frame, video.picture, has_slipped),
            extras=_extras(graph, video.picture),
            wants_dither=video.picture.wants_dither,
        )
        results.append(Stream(picture, _clock(frame, seen.printed[port], video.clock)))
    return Trial(streams=tuple(results), losses=tuple(losses), endings=endings)


def _send_blanks(graph: FFmpegGraph, streams: Sequence[Stream]) -> _Seen:
    eager = graph._replace(
        members=tuple(each._replace(filter=_eager(each.filter)) for each in graph.members)
    )
    for count in _FRAME_COUNTS:
        with log.all_lines() as lines:
            live = LiveGraph(eager, streams, after=lambda _: [("showinfo", "checksum=0")])
            frames = _first_frames(live, streams, count)
        if len(frames) == len(graph.outputs):
            said = [*live.messages, *lines]
            printed = {
                port: "".join(text for _, speaker, text in said if speaker == name)
                for port, name in live.added.items()
            }
            return _Seen(frames=[frames[pad] for pad in sorted(frames)], printed=printed)
    names = ", ".join(member.filter.name for member in graph.members)
    raise Error(f"FFmpeg's {names} gives no picture")


def _first_frames(live: LiveGraph, streams: Sequence[Stream], count: int) -> dict[int, VideoFrame]:
    for pad, (picture, clock) in enumerate(streams):
        blank = blank_frame(picture, clock.tick)
        labeller = Labeller(blank, picture)
        length = max(round(1 / (clock.rate * clock.tick)), 1)
        for number in range(count):
            frame = labeller.labelled(blank)
            frame.pts, frame.duration = number * length, length
            live.push(pad, frame)
        live.push(pad, None)
    pulled = {pad: live.pull(pad) for pad in list(live.open_outputs)}
    return {pad: frame for pad, frame in pulled.items() if frame}


def _eager(operation: FFmpegFilter) -> FFmpegFilter:
    """A filter with the same effect on the description, which holds no frame back."""
    options = operation.options
    if operation.name == "select":
        return FFmpegFilter("split", options.get(1, "outputs", "n") or "1")
    if operation.name in ("cue", "metadata", "realtime", "sidedata", "trim"):
        return FFmpegFilter("null")
    if operation.name == "fps":
        passing = options._replace(named=options.named | {"eof_action": "pass"})
        return replace(operation, arguments=str(passing))
    return operation


def _through(frame: VideoFrame, format_name: str) -> VideoFrame:
    graph = filter_graph(frame, ("format", format_name))
    graph.vpush(frame)
    return graph.vpull()


def _describe(frame: VideoFrame, before: Picture, has_slipped: bool) -> Picture:
    picture = describe_frame(frame).read_like(before)
    if picture.format.is_rgb:
        is_tagged = before.format.has_chroma and before.matrix != UNSPECIFIED
        picture = replace(
            picture, matrix_before_rgb=before.matrix if is_tagged else before.matrix_before_rgb
        )
    if picture.transfer == before.transfer:
        picture = replace(picture, mastering=before.mastering, light_levels=before.light_levels)
    if has_slipped:
        return replace(picture, slipped_from=before.slipped_from or before)
    return replace(
        picture, slipped_from=before.slipped_from if picture.format == before.format else None
    )


def _extras(graph: FFmpegGraph, before: Picture) -> Extras:
    """Metadata that changes from frame to frame can't follow through FFmpeg's filters."""
    extras = before.extras.recoloured()
    names = {member.filter.name for member in graph.members}
    if names <= set(_KEEP_COLOURS.split()):
        extras = extras._replace(ambient=before.extras.ambient)
    return extras.warped() if names & set(_MOVERS.split()) else extras


def _clock(frame: VideoFrame, printed: str, before: Clock) -> Clock:
    rate, own, origin = _RATE.search(printed), fraction(frame.time_base), before.origin
    # The longest tick in which both FFmpeg's times and the origin are whole.
    tick = Fraction(
        math.gcd(own.numerator * origin.denominator, origin.numerator * own.denominator),
        own.denominator * origin.denominator,
    )
    return Clock(
        rate=Fraction(int(rate[1]), int(rate[2])) if rate else before.rate, tick=tick, origin=origin
    )


def _conversions(
    graph: FFmpegGraph, streams: Sequence[Stream], printed: dict[Port, str]
) -> tuple[list[str], bool]:
    """What the video loses to conversions that nobody asked for, and whether it ends up in a format
    that nobody asked for."""
    formats = {Port(INPUT, pad): streams[pad].picture.format for pad in graph.video_inputs}
    losses: dict[str, PixelFormat] = {}
    has_slipped = False
    for number, (operation, inputs) in enumerate(graph.members):
        before = next((formats[port] for port in inputs if port in formats), None)
        outputs = [port for port in printed if port.owner == number]
        if before is None or not outputs:
            continue
        shown = _FORMAT.search(printed[outputs[0]])
        after = (shown and _as_ours(shown[1])) or before
        formats |= dict.fromkeys(outputs, after)
        if operation.name in _CONVERTERS.split() or "format" in operation.options.named:
            # FFmpeg may have made this very conversion a filter early.
            losses = {text: form for text, form in losses.items() if form != after}
            has_slipped = False
        elif after != before:
            has_slipped = True
            lost = _unpacked(before).losses_in(_unpacked(after), counts_colour_space=False)
            if lost:
                losses[
                    f"FFmpeg's {operation.name} turns {before.name} into {after.name}: "
                    f"{', '.join(lost)}"
                ] = after
    return list(losses), has_slipped


def _as_ours(name: str) -> PixelFormat | None:
    if "f32" in name:  # planar floats, which hold all that 16 bits do
        return FORMATS[
            "gbrap16le" if "gbrap" in name else "gray16le" if "gray" in name else "gbrp16le"
        ]
    return device_format(name)


def _unpacked(form: PixelFormat) -> PixelFormat:
    return FORMATS[form.unpacks_to] if form.unpacks_to else form
