"""Merges the graphs of several outputs into one, in which the filters that they share run once.
Each output keeps exactly the pixels that its own graph gives."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..filters.enable import Enabled
from ..picture.description import Picture, Stream
from ..plan.merging import make_plan
from ..plan.operation import DeviceOperation, Operation
from ..plan.remap import Remap
from ..plan.steps import Step
from .filter_graph import FilterGraph
from .ports import INPUT, Port
from .runs import DeviceRun, PythonRun, Run


def merge_graphs(graphs: Sequence[FilterGraph], inputs: Sequence[Stream] = ()) -> FilterGraph:
    """Equal runs become one. With the `inputs` known, so does the equal start of device runs."""
    runs: list[Run] = []
    sinks: list[Run] = []
    for graph in _cut_after_shared_start(graphs, inputs) if inputs else graphs:
        places = {INPUT: INPUT}
        for number, run in enumerate(graph.runs):
            moved = _fed_by(run, [port._replace(owner=places[port.owner]) for port in run.inputs])
            if run is graph.last_run:  # an encoder changes its frames, so each gets its own
                sinks.append(replace(graph.last_run, inputs=moved.inputs, is_optional=False))
                continue
            places[number] = next(
                (place for place, other in enumerate(runs) if _is_same_run(moved, other)), len(runs)
            )
            if places[number] == len(runs):
                runs.append(moved)
            if isinstance(run, PythonRun) and isinstance(kept := runs[places[number]], PythonRun):
                run.probe = kept.probe
    return FilterGraph(
        runs=(*runs, *sinks),
        vertices=tuple(vertex for graph in graphs for vertex in graph.vertices),
        input_count=max(graph.input_count for graph in graphs),
        has_ffmpeg=any(graph.has_ffmpeg for graph in graphs),
        output_count=len(graphs),
    )


def _fed_by(run: Any, inputs: Sequence[Port]) -> Run:
    moved: Run = replace(run, inputs=tuple(inputs))
    return moved


def _is_same_run(one: Any, other: Any) -> bool:
    if type(one) is not type(other) or one.inputs != other.inputs:
        return False
    if isinstance(one, DeviceRun):
        shared = _shared_count(one.operations, other.operations)
        is_used_alike = (one.feeds, one.is_optional) == (other.feeds, other.is_optional)
        return is_used_alike and shared == len(one.operations) == len(other.operations)
    return bool(one.step == other.step if isinstance(one, PythonRun) else one.graph == other.graph)


def _shared_count(ours: Sequence[Operation], theirs: Sequence[Operation]) -> int:
    def is_same(pair: tuple[Operation, Operation]) -> bool:
        one, other = pair
        # Two functions with one source text may still hold different state.
        return one == other if one.calls_python else one.fingerprint == other.fingerprint

    return len(list(itertools.takewhile(is_same, zip(ours, theirs, strict=False))))


def _cut_after_shared_start(
    graphs: Sequence[FilterGraph], inputs: Sequence[Stream]
) -> list[FilterGraph]:
    """The first run in which graphs differ is cut in two, so that its start is an equal run."""
    result = []
    for graph in graphs:
        cuts = {_first_difference(graph, other) for other in graphs if other is not graph}
        for number, most in sorted(cuts, reverse=True):
            run, streams = graph.runs[number], graph.describe(inputs).inputs_of[number]
            if isinstance(run, DeviceRun) and not run.neighbours:
                counts = range(min(most, len(run.operations)), 0, -1)
                count = next((n for n in counts if _can_cut(run, n, run.pictures(streams))), 0)
                graph = _cut(graph, number, run, count) if count else graph
        result.append(graph)
    return result


def _first_difference(one: FilterGraph, other: FilterGraph) -> tuple[int, int]:
    """The run's number, and how many operations it still has in common."""
    for number, (ours, theirs) in enumerate(zip(one.runs, other.runs, strict=False)):
        if ours is one.last_run or not _is_same_run(ours, theirs):
            if isinstance(ours, DeviceRun) and isinstance(theirs, DeviceRun):
                count = _shared_count(ours.operations, theirs.operations)
                return number, count * (ours.inputs == theirs.inputs)
            return number, 0
    return 0, 0


def _can_cut(run: DeviceRun, count: int, pictures: tuple[Picture, ...]) -> bool:
    """A plan rounds differently where it bakes colour steps together, or scales after a turn. So
    a cut must leave the same arithmetic, and it pays only if there is some before it."""
    start, rest = run.operations[:count], run.operations[count:]
    if all(any(each.input_count > 1 for each in part) for part in (start, rest)):
        return False
    switched = [each for each in run.operations if isinstance(each, Enabled)]
    for disabled in ([], *([each] for each in switched), switched):
        first, second = ([each for each in part if each not in disabled] for part in (start, rest))
        whole, end = _arithmetic([*first, *second], pictures)
        before, between = _arithmetic(first, pictures)
        after, result = _arithmetic(second, (between, *pictures[1:]))
        # In a square picture, the steps that scale across and down can't be told apart.
        is_same = (whole, end) == (before + after, result) and between.width != between.height
        if not (is_same and (before or disabled)):
            return False
    return True


def _arithmetic(
    operations: Sequence[DeviceOperation], pictures: tuple[Picture, ...]
) -> tuple[Counter[tuple[Step, int, int]], Picture]:
    """The steps that do more than move pixels, with their sizes, and the resulting picture."""
    plan = make_plan(operations, *pictures)
    steps = Counter(
        (replace(step, target=0, sources=()), plane.width, plane.height)
        for step in plan.recipe.steps
        if not isinstance(step, Remap)
        for plane in [plan.recipe.planes[step.target]]
    )
    return steps, plan.output


def _cut(graph: FilterGraph, number: int, run: DeviceRun, count: int) -> FilterGraph:
    start, rest = run.operations[:count], run.operations[count:]
    further = run.inputs[1:] if any(each.input_count > 1 for each in rest) else ()
    first_inputs = run.inputs[:1] if further else run.inputs
    # A user's kernel rounds differently on images, which a GPU takes only for frames on the host.
    may_move = run.feeds == "device" or all(each.is_built_in for each in run.operations)
    first = DeviceRun(
        operations=start,
        inputs=first_inputs,
        is_optional=False,
        feeds="device" if may_move else "like input",
    )
    second = replace(run, operations=rest, inputs=(Port(number), *further))
    later = [
        _fed_by(each, [p._replace(owner=p.owner + (p.owner >= number)) for p in each.inputs])
        for each in graph.runs[number + 1 :]
    ]
    return graph._replace(runs=(*graph.runs[:number], first, second, *later))
