"""Short runs of FFmpeg's filters."""

from typing import Any

import av.filter
from av import VideoFrame

from .quirks import fraction


def filter_graph(frame: VideoFrame, *filters: tuple[str, str]) -> av.filter.Graph:
    """A straight run of FFmpeg's filters for frames like this one."""
    graph = av.filter.Graph()
    graph.threads = 1
    nodes = [graph.add(name, arguments) for name, arguments in filters]
    graph.link_nodes(buffer_for(graph, frame), *nodes, graph.add("buffersink")).configure()
    return graph


def buffer_for(graph: av.filter.Graph, frame: VideoFrame) -> Any:
    return graph.add(
        "buffer",
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
        f":time_base={fraction(frame.time_base, 1)}:range={frame.color_range}"
        f":colorspace={frame.colorspace if frame.colorspace in (0, 1, 4, 5, 6, 7, 9) else 2}",
    )
