"""A recipe's launches on a device, and the proofs that they rest on."""

from collections.abc import Iterator

from ...plan.steps import BuiltInStep, Recipe
from ...plan.user_step import Custom
from . import proofs, user_kernels
from .launches import Launch, Target, built_in_launch
from .probes import probes_for
from .trials import Proof, proof_of_built_in, proof_of_probe


def proofs_for(recipe: Recipe, target: Target) -> Iterator[Proof]:
    for step in recipe.steps:
        if isinstance(step, BuiltInStep):
            yield proof_of_built_in(step, target)
        elif isinstance(step, Custom):
            yield from _probe_proofs(step, target, real_images=target.images)


def proved_launches(recipe: Recipe, target: Target) -> tuple[list[Launch], list[str]]:
    """The launches, and notes on users' kernels that had to run on real images."""
    device = target.runtime.device
    proofs.require(device, proofs_for(recipe, target))
    launches, notes = [], []
    for step in recipe.steps:
        if isinstance(step, BuiltInStep):
            launches.append(built_in_launch(step, target))
            continue
        assert isinstance(step, Custom)
        own_launches, note = user_kernels.launches(step, target)
        launches += own_launches
        if note:
            proofs.require(device, _probe_proofs(step, target, real_images=True))
            notes.append(note)
    return launches, list(dict.fromkeys(notes))


def _probe_proofs(step: Custom, target: Target, real_images: bool) -> Iterator[Proof]:
    for probe in probes_for(step, target.planes):
        yield proof_of_probe(probe, target, real_images)
