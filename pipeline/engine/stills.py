"""Makes an image look as a player shows its frame. Viewers of images know neither HDR nor an
aspect ratio."""

import re
from collections.abc import Sequence

from ..filters.builtin.format import Format
from ..filters.builtin.scale import Scale
from ..filters.builtin.tonemap import Tonemap
from ..graph.filter_graph import FilterGraph
from ..picture.description import Stream
from ..plan.adapting import SquarePixels
from ..plan.operation import DeviceOperation

_DEEP_FORMAT = re.compile(r"(1[0246]|48|64)([lb]e)?$")


def as_a_still(graph: FilterGraph, inputs: Sequence[Stream]) -> FilterGraph:
    """What the chain has settled itself stays: a deep pixel format, a LUT, or both sides."""
    added: list[DeviceOperation] = []
    picture = graph.describe(inputs).output.picture
    formats = [each.pix_fmts for each in graph.on_device if isinstance(each, Format)]
    formats += [each.arguments for each in graph.on_ffmpeg if each.name == "format"]
    has_a_lut = any(each.operation.name == "lut3d" for each in graph.vertices)
    if picture.is_hdr and not (has_a_lut or any(map(_DEEP_FORMAT.search, formats))):
        added.append(Tonemap())
    scales = [each for each in graph.on_device if isinstance(each, Scale)]
    is_width_set, is_height_set = scales[-1].sides_that_are_set if scales else (False, False)
    if picture.aspect != 1 and not (is_width_set and is_height_set):
        added.append(SquarePixels(keeps_the_width=is_width_set))
    return graph.ending_with(*added)
