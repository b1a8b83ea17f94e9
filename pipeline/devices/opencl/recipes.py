"""A recipe's launches on a device, and the proofs that they rest on."""

from collections.abc import Iterator

from ...plan.steps import BuiltInStep, Recipe
from ...plan.user_step import Custom
from . import proofs
from .launches import Launch, Target, built_in_launch
from .trials import Proof, proof_of_built_in


def proofs_for(recipe: Recipe, target: Target) -> Iterator[Proof]:
    for step in recipe.steps:
        if isinstance(step, BuiltInStep):
            yield proof_of_built_in(step, target)
        elif isinstance(step, Custom):
            from .probes import probe_proofs  # built-in filters start sooner without it

            yield from probe_proofs(step, target, real_images=target.images)


def proved_launches(recipe: Recipe, target: Target) -> tuple[list[Launch], list[str]]:
    """The launches, and notes on users' kernels that had to run on real images."""
    device = target.runtime.device
    proofs.require(device, proofs_for(recipe, target))
    launches, notes = [], []
    for step in recipe.steps:
        if isinstance(step, BuiltInStep):
            launches.append(built_in_launch(step, target))
            continue
        from . import user_kernels
        from .probes import probe_proofs

        assert isinstance(step, Custom)
        own_launches, note = user_kernels.launches(step, target)
        launches += own_launches
        if note:
            proofs.require(device, probe_proofs(step, target, real_images=True))
            notes.append(note)
    return launches, list(dict.fromkeys(notes))
