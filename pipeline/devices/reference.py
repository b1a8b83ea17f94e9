"""Runs a recipe in plain NumPy: what devices are checked against, and the last resort."""

from collections.abc import Sequence

from ..picture.formats import Rows
from ..plan.steps import Recipe


def run(
    recipe: Recipe, sources: Sequence[Rows], targets: Sequence[Rows] | None = None
) -> list[Rows]:
    memory = dict(enumerate(sources))
    if targets:
        memory |= zip(recipe.results, targets, strict=True)
    for step in recipe.steps:
        plane = recipe.planes[step.target]
        if step.target not in memory:
            memory[step.target] = plane.empty()
        read = [recipe.planes[source].samples(memory[source]) for source in step.sources]
        step.compute(read, plane.samples(memory[step.target]))
    return [memory[result] for result in recipe.results]
