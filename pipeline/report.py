"""What a job tells its caller."""

import logging
from dataclasses import dataclass, field

from .errors import Error

_log = logging.getLogger("vidkernel")


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of a finished job. Decoding, device work and encoding overlap, so their times
    add up to more than `seconds`; the largest is what limits the job."""

    input: str
    output: str
    container: str
    codec: str
    width: int
    height: int
    pixel_format: str
    frames: int
    device: str
    memory: str
    """Either "image" or "buffer"; "host" on NumPy; "none" where no pixel was touched."""
    passes: int
    hwaccel: str
    hwaccel_fallback: str
    """Why decoding ran in software though hardware was asked for or at hand; else empty."""
    seconds: float
    decode_seconds: float
    device_seconds: float
    encode_seconds: float
    segments: int
    segments_reused: int
    losses: tuple[str, ...]
    """What the output lacks, or has in a lesser form."""
    damage: tuple[str, ...]
    """What was wrong with the input, and where."""
    warnings: tuple[str, ...]
    """Trouble that didn't affect the output."""
    notes: tuple[str, ...]


@dataclass
class Findings:
    """Collects what a job has to say. Each message is kept, and logged, once."""

    strict: bool = False
    silent: bool = False
    losses: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lose(self, *messages: str) -> None:
        self._refuse_if_strict(messages)
        self._add(self.losses, messages, logging.WARNING)

    def damaged(self, *messages: str) -> None:
        self._refuse_if_strict(messages)
        self._add(self.damage, messages, logging.WARNING)

    def warn(self, *messages: str) -> None:
        self._add(self.warnings, messages, logging.WARNING)

    def note(self, *messages: str) -> None:
        self._add(self.notes, messages, logging.INFO)

    def _refuse_if_strict(self, messages: tuple[str, ...]) -> None:
        if self.strict and messages:
            raise Error("\n  ".join(["strict mode allows no loss:", *dict.fromkeys(messages)]))

    def _add(self, kept: list[str], messages: tuple[str, ...], level: int) -> None:
        for message in messages:
            if message not in kept:
                kept.append(message)
                if not self.silent:
                    _log.log(level, "%s", message)


@dataclass
class Tally:
    """What a run counts and measures."""

    frames: int = 0
    decode_seconds: float = 0.0
    device_seconds: float = 0.0
    encode_seconds: float = 0.0
    device: str = "none"
    memory: str = "none"
    hwaccel: str = "none"
    hwaccel_fallback: str = ""
