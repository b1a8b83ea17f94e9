"""Puts our own conversions around FFmpeg's filters, where those that it would slip in spoil the
video: through 8 bits, into another matrix, or with graphics as bright as HDR can be."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...errors import UsageError
from ...filters.ffmpeg_filter import FFmpegFilter
from ...media.filter_help import options_of
from ...media.quirks import BROKEN_ON_DEEP_VIDEO
from ...picture import colour
from ...picture.description import BT601, UNSPECIFIED, Picture
from ...picture.formats import FORMATS, PixelFormat
from ...picture.light import DISPLAY_GAMMA, graphics_in_hdr, signal_as_an_expression, to_primaries
from ...picture.tags import tag_name
from ..ports import INPUT, Port
from .live_graph import FFmpegGraph, Member

_COMBINE_PICTURES = (
    "blend",
    "concat",
    "hstack",
    "interleave",
    "mix",
    "overlay",
    "vstack",
    "xfade",
    "xstack",
)
# These paint over some pixels. The others' samples can come from the original, at its own depth.
_PAINT = ("codecview", "cover_rect", "drawbox", "drawgrid", "overlay", "removelogo")
# These adjust every pixel, so their change can be added to the original.
_ADJUST = ("dctdnoiz", "gradfun", "nlmeans", "noise", "photosensitivity", "removegrain", "vignette")
_COLOUR_OPTIONS = {"color", "fillcolor"}
_TAKE_COLOURS = (
    "drawbox",
    "drawgrid",
    "fade",
    "fillborders",
    "pad",
    "rotate",
    "shear",
    "tile",
    "tpad",
)
_PAINT_IN_BT601 = ("drawbox", "drawgrid")  # whatever the picture's matrix and range are


class _Builder:
    """A graph's members, up to one that is being replaced by several."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = list(members)

    def add(self, name: str, arguments: str, *inputs: Port) -> Port:
        return self.put(Member(FFmpegFilter(name, arguments), inputs, True, True))

    def put(self, member: Member) -> Port:
        self.members.append(member)
        return Port(len(self.members) - 1)

    def split(self, port: Port, count: int) -> list[Port]:
        owner = self.add("split", str(count), port).owner
        return [Port(owner, pad) for pad in range(count)]


def with_the_next_conversion(
    graph: FFmpegGraph, pictures: Mapping[Port, Picture], from_video: set[Port], video: Picture
) -> FFmpegGraph | None:
    """None if no filter needs one. It changes what the later filters get, so each takes a probe.
    `pictures` are those that the last probe showed at each port."""
    for number, member in enumerate(graph.members):
        main = next((port for port in member.inputs if port in from_video), None)
        outputs = [port for port in pictures if port.owner == number]
        if member.is_settled or main not in pictures or len(outputs) != 1:
            continue
        assert main
        others = {port: pictures[port] for port in member.inputs if port in pictures}
        builder = _Builder(graph.members[:number])
        end = _convert(builder, member, pictures[main], pictures[outputs[0]], others, video)
        if builder.members[number:] != [member._replace(is_settled=True)]:
            return _spliced(graph, number, builder.members, end)
    return None


def _convert(
    builder: _Builder,
    member: Member,
    before: Picture,
    after: Picture,
    given: Mapping[Port, Picture],
    video: Picture,
) -> Port:
    name, old, new = member.filter.name, before.format, after.format
    member, first = member._replace(is_settled=True), member.inputs[0]
    if name in _COMBINE_PICTURES:
        inputs = [_to_light_of(builder, port, given.get(port), before) for port in member.inputs]
        member = member._replace(inputs=tuple(inputs))
    if before.is_hdr and name in ("ass", "subtitles"):
        raise UsageError(f"{name} would draw on HDR at its full brightness; put tonemap before it")
    if before.is_hdr and name in _TAKE_COLOURS:
        member = member._replace(filter=_with_hdr_colours(member.filter, before))
    if name == "overlay" and member.filter.options.get(5, "format") is None:
        old = given.get(first, before).format  # the video may be what is laid on top
        if (own := _overlay_format(old)) != "yuv420":  # which is its default
            arguments = ":".join(filter(None, [member.filter.arguments, f"format={own}"]))
            member = member._replace(filter=replace(member.filter, arguments=arguments))
        new = replace(old, depth=8 if old.is_rgb else min(old.depth, 10))
    elif name == "overlay" or _sets_colours(member.filter):
        return builder.put(member)
    if name in BROKEN_ON_DEEP_VIDEO and new.depth > 8 and _planar(new):
        return _at_full_depth(builder, member, new, replace(new, depth=8))
    if new.depth < old.depth and name in (*_PAINT, *_ADJUST) and _planar(old) and _planar(new):
        return _at_full_depth(builder, member, old, new)
    result = builder.put(member)
    if old.is_rgb and new.has_chroma:  # FFmpeg would take BT.601, and not say so
        matrix = BT601 if video.format.is_rgb else video.matrix
        matrix = video.matrix_before_rgb or matrix
        if matrix != UNSPECIFIED and after.matrix != matrix:
            result = builder.add("format", f"color_spaces={tag_name('matrix', matrix)}", result)
    return result


def _sets_colours(operation: FFmpegFilter) -> bool:
    return operation.name in ("colorspace", "format", "scale", "setparams")


def _overlay_format(form: PixelFormat) -> str:
    if form.is_rgb:
        return "rgb"
    chroma = (
        {(2, 1): "422", (1, 1): "444"}.get(form.subsampling, "420") if form.has_chroma else "420"
    )
    return f"yuv{chroma}{'p10' * (form.depth > 8)}"


def _planar(form: PixelFormat) -> str | None:
    """The name of the same samples, each kind in a plane of its own."""
    planes = tuple(name for name in "YUVGBRA" if name in form.components)
    wanted = (planes, form.depth, form.subsampling, 0)
    return next(
        (
            name
            for name, each in FORMATS.items()
            if (each.planes, each.depth, each.subsampling, each.shift) == wanted
        ),
        None,
    )


def _at_full_depth(builder: _Builder, member: Member, deep: PixelFormat, low: PixelFormat) -> Port:
    """The filter gets a copy at its own depth, and only what it changes there is taken over."""
    if not deep.has_alpha:
        low = replace(low, planes=tuple(low.components.replace("A", "")))
    deep_name, low_name = str(_planar(deep)), str(_planar(low))
    original, copy = builder.split(builder.add("format", deep_name, member.inputs[0]), 2)
    given, kept = builder.split(builder.add("format", low_name, copy), 2)
    result = builder.put(member._replace(inputs=(given, *member.inputs[1:])))
    result, kept = (builder.add("format", deep_name, port) for port in (result, kept))
    if member.filter.name in (*_ADJUST, *BROKEN_ON_DEEP_VIDEO):
        return builder.add("mix", "inputs=3:weights=1 1 -1:scale=1", original, result, kept)
    # threshold(a, b, c, d) is c where a <= b, and else d. Twice, that tests for equality.
    new, old = builder.split(result, 4), builder.split(kept, 2)
    half = builder.add("threshold", "", new[0], old[0], original, new[1])
    return builder.add("threshold", "", old[1], new[2], half, new[3])


def _to_light_of(builder: _Builder, port: Port, given: Picture | None, video: Picture) -> Port:
    """SDR goes into HDR with its white at the reference white."""
    if given is None or not (given.is_hdr or video.is_hdr) or given.transfer == video.transfer:
        return port
    if given.is_hdr:
        raise UsageError(
            "the pictures that the chain combines are in different kinds of HDR or SDR; put "
            "tonemap before each that is HDR"
        )

    def curve(expression: str) -> str:
        return ":".join(f"{channel}='maxval*({expression})+0.5'" for channel in "rgb")

    weights = to_primaries(video.primaries)
    mixing = ":".join(
        f"{'rgb'[row]}{'rgb'[column]}={weights[row, column]:.6f}"
        for row, column in np.ndindex(3, 3)
    )
    tags = f"color_trc={video.transfer}:color_primaries={video.primaries}"
    port, whole = builder.split(builder.add("format", "gbrap16le", port), 2)
    for name, arguments in [
        ("lutrgb", curve(f"pow(val/maxval,{DISPLAY_GAMMA})")),
        ("colorchannelmixer", mixing),
        ("lutrgb", curve(signal_as_an_expression("val/maxval", video.transfer))),
        ("format", "gbrap16le"),
    ]:
        port = builder.add(name, arguments, port)
    # lutrgb leaves nothing quite opaque, so the alpha comes from before it.
    port = builder.add(
        "mergeplanes", "map1p=1:map2p=2:map3s=1:map3p=3:format=gbrap16le", port, whole
    )
    return builder.add("setparams", tags, port)


def _with_hdr_colours(operation: FFmpegFilter, picture: Picture) -> FFmpegFilter:
    options = operation.options
    for place, option in enumerate(options_of(operation.name)):
        text = options.get(place, *option.names) if _COLOUR_OPTIONS & set(option.names) else None
        if text is None or re.match("none|invert|random", text):
            continue
        *rgb, alpha = colour.parse(text)
        coded = graphics_in_hdr(np.array(rgb), picture.transfer, picture.primaries)
        if operation.name in _PAINT_IN_BT601 and picture.format.has_chroma:
            to_yuv = colour.rgb_to_yuv(picture.matrix_in_use)
            coded = np.linalg.inv(colour.rgb_to_yuv(BT601)) @ to_yuv @ coded
        spelled = bytes(round(255 * value) for value in (*coded.clip(0, 1), alpha)).hex()
        options = options.with_value(f"0x{spelled}", place, *option.names)
    return operation if options == operation.options else replace(operation, arguments=str(options))


def _spliced(graph: FFmpegGraph, number: int, members: list[Member], end: Port) -> FFmpegGraph:
    """`members` take the place of those up to that number, and `end` that of its output."""

    def moved(port: Port) -> Port:
        if port.owner == INPUT or port.owner < number:
            return port
        return end if port.owner == number else port._replace(owner=port.owner + growth)

    growth = len(members) - number - 1
    later = [
        each._replace(inputs=tuple(map(moved, each.inputs))) for each in graph.members[number + 1 :]
    ]
    return graph._replace(members=(*members, *later), outputs=tuple(map(moved, graph.outputs)))
