"""The step that keeps the pixels which a Python function left alone out of the trip through RGB."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..picture.formats import Plane, ceil_div
from .steps import (
    TRIAL_SIZES,
    BuiltInStep,
    PlaneArgument,
    Program,
    Recipe,
    Samples,
    StepArgument,
    ints,
)


@dataclass(frozen=True, kw_only=True)
class Keep(BuiltInStep):
    """Restores the pixels that a Python function left alone. Its sources are a plane of the
    converted result, the original's, the RGB that the function returned, and the RGB that it was
    given."""

    covers: tuple[int, int]  # pixels across and down, for each of the plane's
    by_field: bool

    def compute(self, sources: Sequence[Samples], target: Samples) -> None:
        converted, original, returned, given = sources
        (height, width, _), (across, down) = target.shape, self.covers
        differs = (returned != given).any(axis=2)
        differs = np.pad(differs, [(0, 0), (0, width * across - differs.shape[1])])
        y, steps = np.arange(height)[:, None], np.arange(down)
        rows = (y & ~1) * down + (y & 1) + 2 * steps if self.by_field else y * down + steps
        covered = differs[rows.clip(max=len(differs) - 1)].reshape(height, down, width, across)
        target[:] = np.where(covered.any(axis=(1, 3))[..., None], converted, original)

    def program(self, planes: Sequence[Plane]) -> Program:
        macros = {
            "PIXEL_BYTES": planes[self.target].pixel_bytes,
            "RGB_BYTES": planes[self.sources[2]].pixel_bytes,
            "ACROSS": self.covers[0],
            "DOWN": self.covers[1],
        }
        return Program("keep.cl", "keep", macros)

    def arguments(self, planes: Sequence[Plane]) -> list[StepArgument]:
        return [*map(PlaneArgument, [self.target, *self.sources]), ints(self.by_field)]

    def items(self, target: Plane, runs: int) -> tuple[int, int]:
        return ceil_div(target.width, 16), target.height

    def trials(self, planes: Sequence[Plane]) -> Iterator[Recipe]:
        """Noise differs everywhere, so one trial compares it with itself."""
        for (width, height), by_field in zip(TRIAL_SIZES, (False, True), strict=True):
            size = ceil_div(width, self.covers[0]), ceil_div(height, self.covers[1])
            plane, rgb = (
                planes[self.target].resized(*size),
                planes[self.sources[2]].resized(width, height),
            )
            recipe = Recipe.of_step(
                replace(self, by_field=by_field), [plane, plane, rgb, rgb], plane
            )
            yield recipe
            yield recipe._replace(steps=(replace(recipe.steps[0], sources=(0, 1, 2, 2)),))
