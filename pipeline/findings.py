"""Collects what a job has to say."""

import logging
from dataclasses import dataclass, field

from .errors import Error

_log = logging.getLogger("vidkernel")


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
