"""Every built-in step in plain NumPy: what devices are checked against, and the last resort."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import Error
from .formats import Rows
from .steps import MIX_BITS, Custom, Mix, Plan, Remap, Resample
from .taps import WEIGHT_BITS

Samples: TypeAlias = NDArray[Any]


def check_runs(plan: Plan) -> None:
    for step in plan.steps:
        if isinstance(step, Custom):
            raise Error(
                f"{step.kernel.origin} needs an OpenCL device, and this job has none; "
                "'vidkernel doctor' says how to get one"
            )


def run(plan: Plan, sources: Sequence[Rows], targets: Sequence[Rows] | None = None) -> list[Rows]:
    check_runs(plan)
    memory = dict(enumerate(sources))
    if targets:
        memory |= zip(plan.results, targets, strict=True)
    for step in plan.steps:
        plane = plan.planes[step.target]
        target = plane.samples(memory.setdefault(step.target, plane.empty()))
        read = [plan.planes[source].samples(memory[source]) for source in step.sources]
        match step:
            case Remap():
                _remap(step, read, target)
            case Resample():
                _resample(step, read[0], target)
            case Mix():
                _mix(step, read, target)
    return [memory[result] for result in plan.results]


def _remap(step: Remap, sources: list[Samples], target: Samples) -> None:
    mapping = step.mapping
    for (left, top, right, bottom), fill in [*zip(mapping.borders, step.fills, strict=True)][::-1]:
        target[top:bottom, left:right] = fill
    left, top, right, bottom = mapping.content
    (x, y), (step_x, step_y) = mapping.origin, mapping.step
    if left < right and top < bottom:
        for channel, (source, source_channel) in enumerate(step.channels):
            samples = sources[source][:, :, source_channel]
            samples = samples.T if mapping.transposed else samples
            shown = samples[y + step_y * top :: step_y, x + step_x * left :: step_x]
            target[top:bottom, left:right, channel] = shown[: bottom - top, : right - left]


def _resample(step: Resample, source: Samples, target: Samples) -> None:
    rows, weights = step.taps.table()
    total = np.full(target.shape, 1 << (WEIGHT_BITS + step.shift - 1), np.int32)
    for tap in range(rows.shape[1]):
        total += source[rows[:, tap]] * weights[:, tap, None, None]
    target[:] = (total >> (WEIGHT_BITS + step.shift)).clip(0, step.peak) << step.shift


def _mix(step: Mix, sources: list[Samples], target: Samples) -> None:
    total = np.full(target.shape, step.bias, np.int64)
    for source, weight in zip(sources, step.weights, strict=True):
        total += (source >> step.source_shift).astype(np.int64) * weight
    target[:] = (total >> MIX_BITS).clip(0, step.peak) << step.shift
