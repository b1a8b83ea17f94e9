"""Draws a few frames before and after a chain."""

import contextlib
import itertools
from collections.abc import Iterator

from av import VideoFrame

from ..errors import UsageError
from ..findings import Findings
from ..graph.processor import Processor
from ..jobs.inputs import Inputs
from ..jobs.settings import Settings
from ..media.pipes import is_pipe
from ..media.quirks import fraction
from ..media.reading.source import Source, Window
from ..media.reading.timing import has_frame_times
from ..media.writing.output_file import check_destination, replacing
from ..plan.operation import Orient
from .drawing import arrow, save_grid, to_rgb
from .measure import Still

_TILE = 480
_MOST_DECODED = 300  # in a longer clip we seek, and show keyframes


def preview(name: str, destination: str, settings: Settings, count: int) -> int:
    """Writes a row for each frame, the old picture on the left. Gives the number of rows."""
    if not destination.lower().endswith(".png"):
        raise UsageError("a preview's name must end in .png")
    check_destination(destination, [name, *settings.further_inputs], settings.overwrite)
    with (
        replacing(destination, settings.overwrite) as temporary,
        Inputs(name, settings, Findings()) as inputs,
        contextlib.closing(Processor(inputs.operations, inputs.open_backend())) as processor,
    ):
        source, pairing, rows = inputs.source, inputs.pairing(), []
        for index, frame in _spread(source, count):
            before = Still.of(frame, inputs.pictures[0]).through(
                Orient(source.properties.orientation)
            )
            result = processor.start(pairing.group(frame), index, inputs.pictures, False).result()
            after = Still.of(result, processor.prepare(tuple(inputs.pictures)).plan.output)
            rows.append([to_rgb(before, _TILE), arrow(), to_rgb(after, _TILE)])
        save_grid(temporary, rows)
    return len(rows)


def _spread(source: Source, count: int) -> Iterator[tuple[int, VideoFrame]]:
    total = source.expected_frames or count
    if total <= _MOST_DECODED or is_pipe(source.name) or not has_frame_times(source.video):
        stride = max(min(total, _MOST_DECODED) // count, 1)
        yield from itertools.islice(enumerate(source.frames()), 0, stride * count, stride)
        return
    ticks_a_frame = 1 / (source.rate * fraction(source.video.time_base))
    shown = source.first_pts - 1
    for number in range(count):
        start = max(source.first_pts + int(total * number // count * ticks_a_frame), shown + 1)
        window = Window(start, None, start) if number else None
        for frame in itertools.islice(source.frames(window), 1):
            shown = frame.pts or 0
            yield round((shown - source.first_pts) / ticks_a_frame), frame
