"""What PyAV can't read from a frame or set on it, and FFmpeg's filters can: its aspect ratio, its
field order and its chroma siting."""

import re
from dataclasses import replace
from fractions import Fraction
from typing import Literal

import av.filter
from av import VideoFrame
from av.filter.context import FilterContext

from ..picture.description import SITINGS, UNSPECIFIED, Picture, Stream
from .av_frames import converted, new_frame, picture_of
from .ffmpeg_log import log
from .quirks import format_name, fraction

_FIRST_FIELDS: dict[str, Literal["top", "bottom"]] = {"T": "top", "B": "bottom"}
_FIELD_MODES = {"top": "tff", "bottom": "bff", None: "prog"}
_CONVERTIBLE_MATRICES = (0, 1, 4, 5, 6, 7, 9)  # a graph refuses any other
_SHOWN = re.compile(r" cl:(?P<siting>\w+) sar:(?P<across>\d+)/(?P<down>\d+) .* i:(?P<field>\w)")


def filter_graph(frame: VideoFrame, *filters: tuple[str, str]) -> av.filter.Graph:
    """A straight run of FFmpeg's filters for frames like this one."""
    graph = av.filter.Graph()
    graph.threads = 1
    nodes = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(buffer_like(graph, frame), *nodes, graph.add("buffersink")).configure()
    return graph


def buffer_for(graph: av.filter.Graph, stream: Stream) -> FilterContext:
    picture, clock = stream
    return _buffer(
        graph,
        new_frame(picture),
        time_base=clock.time_base,
        frame_rate=clock.rate,
        pixel_aspect=picture.aspect,
    )


def buffer_like(graph: av.filter.Graph, frame: VideoFrame) -> FilterContext:
    return _buffer(graph, frame, time_base=fraction(frame.time_base, 1))


def _buffer(graph: av.filter.Graph, frame: VideoFrame, **ratios: Fraction) -> FilterContext:
    return graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        range=str(frame.color_range),
        colorspace=str(
            frame.colorspace if frame.colorspace in _CONVERTIBLE_MATRICES else UNSPECIFIED
        ),
        **{name: str(ratio) for name, ratio in ratios.items()},
    )


def describe_frame(frame: VideoFrame) -> Picture:
    """All that a frame says of itself. This is slow, so ask once for a stream."""
    frame = converted(frame, format_name(frame))
    with log.all_lines() as lines:
        graph = filter_graph(frame, ("showinfo", "checksum=0"))
        graph.vpush(frame)
        graph.vpull()
    picture = picture_of(frame)
    if not (shown := _SHOWN.search("".join(text for _, _, text in lines))):
        return picture
    return replace(
        picture,
        aspect=Fraction(int(shown["across"]), int(shown["down"]) or 1) or Fraction(1),
        siting=SITINGS.get(shown["siting"], SITINGS["left"]),
        siting_is_stated=shown["siting"] in SITINGS,
        first_field=_FIRST_FIELDS.get(shown["field"]),
    )


def describe_with_aspect(frame: VideoFrame, aspect: Fraction) -> Picture:
    """The same where the aspect ratio is known. PyAV 19 then seldom needs FFmpeg's log, for which
    every hardware decoder has to pause."""
    location = getattr(frame, "chroma_location", None)
    if location is None or frame.interlaced_frame:
        return replace(describe_frame(frame), aspect=aspect)
    stated = dict(enumerate(SITINGS.values(), 1)).get(location)  # they are in FFmpeg's order
    return replace(
        picture_of(frame),
        aspect=aspect,
        siting=stated or SITINGS["left"],
        siting_is_stated=stated is not None,
    )


class FieldCheck:
    """Tells whether frames have a picture's field order. They must have its size and format."""

    def __init__(self, picture: Picture) -> None:
        self._first_field = picture.first_field
        self._graph: av.filter.Graph | None = None

    def agrees_with(self, frame: VideoFrame) -> bool:
        if not (self._first_field and frame.interlaced_frame):
            return bool(self._first_field) == frame.interlaced_frame
        if self._graph is None:
            test = f"eq(interlace_type,{self._first_field.upper()}FIRST)"
            self._graph = filter_graph(frame, ("select", test))
        self._graph.vpush(frame)
        try:
            self._graph.vpull()
        except av.BlockingIOError:
            return False
        return True


class Labeller:
    """Gives new frames over the same pixels, which say what `picture` says. With `keeps_fields`,
    each frame keeps its own field order, as those from a decoder should."""

    def __init__(self, like: VideoFrame, picture: Picture, keeps_fields: bool = False) -> None:
        labels = [] if keeps_fields else [f"field_mode={_FIELD_MODES[picture.first_field]}"]
        if siting := picture.siting_name:
            labels.append(f"chroma_location={siting}")
        aspect = picture.aspect
        self._graph = filter_graph(
            like,
            ("setparams", ":".join(labels)),
            ("setsar", f"{aspect.numerator}/{aspect.denominator}:65535"),
        )

    def labelled(self, frame: VideoFrame) -> VideoFrame:
        self._graph.vpush(frame)
        result = self._graph.vpull()
        if frame.time_base:
            result.time_base = frame.time_base
        return result
