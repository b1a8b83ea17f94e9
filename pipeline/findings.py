"""Collects what a job has to say."""

import logging
from dataclasses import dataclass, field

from .errors import Error, without_secrets

_log = logging.getLogger("vidkernel")


@dataclass(kw_only=True)
class Findings:
    """Collects what a job has to say. Each message is kept, and logged, once."""

    file: str | None = None  # log records name it, since a program may run several jobs at once
    strict: bool = False
    refuses_damage: bool = False
    silent: bool = False
    note_level: int = logging.INFO
    losses: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lose(self, *messages: str) -> None:
        self._refuse_if_strict(messages)
        self._add(self.losses, messages, logging.WARNING)

    def damaged(self, *messages: str) -> None:
        self._refuse_if_strict(messages)
        if self.refuses_damage and messages:
            raise Error(f"{self.file}: {messages[0]}")
        self._add(self.damage, messages, logging.WARNING)

    def warn(self, *messages: str) -> None:
        self._add(self.warnings, messages, logging.WARNING)

    def note(self, *messages: str) -> None:
        self._add(self.notes, messages, self.note_level)

    def _refuse_if_strict(self, messages: tuple[str, ...]) -> None:
        if self.strict and messages:
            raise Error("\n  ".join(["strict mode allows no loss:", *dict.fromkeys(messages)]))

    def _add(self, kept: list[str], messages: tuple[str, ...], level: int) -> None:
        for message in map(without_secrets, messages):
            if message not in kept:
                kept.append(message)
                if not self.silent:
                    text = f"{self.file}: {message}" if self.file else message
                    _log.log(level, "%s", text, extra={"file": self.file, "finding": message})
