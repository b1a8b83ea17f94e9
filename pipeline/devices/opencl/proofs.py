"""Has proofs run before a program's first use on a device, and remembers the outcome."""

from collections.abc import Iterable

from ...errors import UnprovedError
from . import cache
from .advice import fix_for
from .identity import identity_of
from .listing import Device
from .trials import Proof

# Only passes are remembered on disk, so that a repair takes effect in the next process.
_problems: dict[str, str | None] = {}


def require(device: Device, proofs: Iterable[Proof]) -> None:
    for proof in proofs:
        record = _record(device, proof)
        if record not in _problems:
            _problems[record] = None if cache.read(record) is not None else run(device, proof)
        if problem := _problems[record]:
            raise UnprovedError(
                f"{device.name} failed its check of {proof.name} ({problem}). "
                f"To fix it, {fix_for(device, problem)}"
            )


def run(device: Device, proof: Proof) -> str | None:
    """What went wrong, if anything did, whatever was remembered."""
    from . import prover  # seldom needed, and slow to import

    problem = prover.run(device, proof.run)
    if proof.subject is not None:
        record = _record(device, proof)
        if problem is None:
            cache.write(record, b"")
        else:
            cache.forget(record)
    return problem


def _record(device: Device, proof: Proof) -> str:
    return cache.key("passed", proof.name, proof.subject, identity_of(device))
