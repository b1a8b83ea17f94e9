"""Gathers a chain's vertices into as few runs as can be."""

import graphlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..errors import UsageError
from ..filters.builtin.rotate import Rotate
from ..filters.ffmpeg_filter import FFmpegFilter
from ..filters.registry import built_in
from ..picture.orientation import ORIENTATIONS
from ..plan.operation import DeviceOperation, Orient
from .ffmpeg_graph import FFmpegGraph, Member
from .linking import INPUT, Port, Vertex
from .runs import DeviceRun, FFmpegRun, Run

# FFmpeg's angles are radians. This is its exact way to each of our turns.
_TURNS = {
    "rotate=90": ("transpose", "clock"),
    "rotate=180": ("rotate", "PI:bilinear=0"),
    "rotate=270": ("transpose", "cclock"),
    "null": ("null", ""),
}


def with_sources_in_ffmpeg(vertices: Sequence[Vertex]) -> list[Vertex]:
    """A branch that starts at a source, such as `movie`, gives frames only when FFmpeg asks for
    them. So built-in filters on it are handed over."""
    made = _made_by_sources(vertices)
    result = list(vertices)
    for number, vertex in enumerate(vertices):
        operation = vertex.operation
        if isinstance(operation, DeviceOperation) and any(
            port.owner in made for port in vertex.inputs
        ):
            if built_in(operation.name).for_ffmpeg is None:
                raise UsageError(
                    f"{operation.name} can't take a picture that FFmpeg makes; give that with -i"
                )
            name, arguments = operation.name, vertex.arguments
            if isinstance(operation, Rotate):
                name, arguments = next(
                    turn
                    for chain, turn in _TURNS.items()
                    if ORIENTATIONS[chain] == operation.orientation()
                )
            result[number] = vertex._replace(operation=FFmpegFilter(name, arguments))
    return result


def group(vertices: Sequence[Vertex], result: Port, input_count: int) -> tuple[Run, ...]:
    """The runs, each after those that feed it. A `null` stands for the device run that each input
    goes into, and for the one that the result comes out of."""

    def moved(port: Port) -> Port:
        return Port(port.pad) if port.owner == INPUT else Port(port.owner + input_count, port.pad)

    whole = [
        *(Vertex(Orient(), (Port(INPUT, pad),)) for pad in range(input_count)),
        *(vertex._replace(inputs=tuple(map(moved, vertex.inputs))) for vertex in vertices),
        Vertex(Orient(), (moved(result),)),
    ]
    groups = _sorted([*_device_groups(whole), *_ffmpeg_groups(whole)], whole)
    outside = {Port(INPUT, pad): Port(INPUT, pad) for pad in range(input_count)}
    for place, members in enumerate(groups):
        outside |= {port: Port(place, pad) for pad, port in enumerate(_exports(members, whole))}
    outside[Port(len(whole) - 1)] = Port(len(groups) - 1)
    has_ffmpeg = not all(map(_is_on_device, whole))
    runs: list[Run] = []
    for members in groups:
        if _is_on_device(whole[members[0]]):
            is_optional = has_ffmpeg or members is not groups[-1]
            runs.append(_device_run([whole[number] for number in members], outside, is_optional))
        else:
            runs.append(_ffmpeg_run(members, whole, outside))
    return tuple(runs)


def _is_on_device(vertex: Vertex) -> bool:
    return isinstance(vertex.operation, DeviceOperation)


def _made_by_sources(vertices: Sequence[Vertex]) -> set[int]:
    made: set[int] = set()
    for number, vertex in enumerate(vertices):
        if all(port.owner in made for port in vertex.inputs):
            made.add(number)
    return made


def _device_groups(vertices: Sequence[Vertex]) -> list[list[int]]:
    """A vertex joins the one before it, if nothing else needs that one's result and the two agree
    on their further inputs."""
    uses = Counter(port for vertex in vertices for port in vertex.inputs)
    ending_at: dict[int, list[int]] = {}
    for number, vertex in enumerate(vertices):
        if not _is_on_device(vertex):
            continue
        first, *further = vertex.inputs
        earlier = ending_at.get(first.owner, []) if uses[first] == 1 else []
        agrees = all(
            mine == theirs
            for member in earlier
            for mine, theirs in zip(further, vertices[member].inputs[1:], strict=False)
        )
        ending_at[number] = (
            [*ending_at.pop(first.owner), number] if earlier and agrees else [number]
        )
    return list(ending_at.values())


def _ffmpeg_groups(vertices: Sequence[Vertex]) -> list[list[int]]:
    """Vertices that lie as many changes of kind from the inputs have no device work between
    them."""
    made = _made_by_sources(vertices)
    changes: dict[int, int] = {}
    for number, vertex in enumerate(vertices):
        feeders = [port.owner for port in vertex.inputs if port.owner in changes]
        if number not in made:
            changes[number] = max(
                (
                    changes[feeder] + (_is_on_device(vertices[feeder]) != _is_on_device(vertex))
                    for feeder in feeders
                ),
                default=0,
            )
    for number in sorted(made, reverse=True):  # a source goes with whatever asks it for frames
        takers = {
            changes[taker]
            for taker in changes
            if any(port.owner == number for port in vertices[taker].inputs)
        }
        if len(takers) != 1:
            name = vertices[number].operation.name
            raise UsageError(
                f"{name} must feed one stretch of FFmpeg's filters; write it once for each"
            )
        changes[number] = takers.pop()
    groups: dict[int, list[int]] = defaultdict(list)
    for number, vertex in enumerate(vertices):
        if not _is_on_device(vertex):
            groups[changes[number]].append(number)
    return list(groups.values())


def _sorted(groups: list[list[int]], vertices: Sequence[Vertex]) -> list[list[int]]:
    """Only those that the result depends on, so that it is the last."""
    place_of = {number: place for place, members in enumerate(groups) for number in members}
    feeders: dict[int, set[int]] = {}
    unvisited = [place_of[len(vertices) - 1]]
    while unvisited:
        place = unvisited.pop()
        owners = {port.owner for port in _imports(groups[place], vertices)} - {INPUT}
        feeders[place] = {place_of[owner] for owner in owners}
        unvisited += feeders[place] - feeders.keys()
    return [groups[place] for place in graphlib.TopologicalSorter(feeders).static_order()]


def _imports(members: list[int], vertices: Sequence[Vertex]) -> list[Port]:
    """One for each use, since FFmpeg's links have one end each."""
    return [
        port for number in members for port in vertices[number].inputs if port.owner not in members
    ]


def _exports(members: list[int], vertices: Sequence[Vertex]) -> list[Port]:
    others = [number for number in range(len(vertices)) if number not in members]
    return sorted({port for port in _imports(others, vertices) if port.owner in members})


def _device_run(members: list[Vertex], outside: dict[Port, Port], is_optional: bool) -> DeviceRun:
    further = max((vertex.inputs[1:] for vertex in members), key=len)
    operations = [vertex.operation for vertex in members]
    return DeviceRun(
        operations=tuple(
            each for each in operations if isinstance(each, DeviceOperation) and each != Orient()
        ),
        inputs=tuple(outside[port] for port in (members[0].inputs[0], *further)),
        is_optional=is_optional,
    )


def _ffmpeg_run(
    members: list[int], vertices: Sequence[Vertex], outside: dict[Port, Port]
) -> FFmpegRun:
    imports = _imports(members, vertices)
    input_pads = itertools.count()

    def inside(port: Port) -> Port:
        if port.owner in members:
            return Port(members.index(port.owner), port.pad)
        return Port(INPUT, next(input_pads))

    links = []
    for number in members:
        operation = vertices[number].operation
        assert isinstance(operation, FFmpegFilter)
        links.append(Member(operation, tuple(map(inside, vertices[number].inputs))))
    from_video = {0}
    for number, vertex in enumerate(vertices):
        if any(port.owner in from_video for port in vertex.inputs):
            from_video.add(number)
    graph = FFmpegGraph(
        members=tuple(links),
        outputs=tuple(map(inside, _exports(members, vertices))),
        video_inputs=tuple(pad for pad, port in enumerate(imports) if port.owner in from_video),
    )
    return FFmpegRun(graph=graph, inputs=tuple(outside[port] for port in imports))
