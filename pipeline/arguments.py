"""Callers' arguments of the wrong type are a `UsageError`, not a `TypeError` from deep inside."""

import os
from numbers import Integral, Real
from typing import NamedTuple

from .errors import UsageError


class Kind(NamedTuple):
    """The types that an argument may have, and how a message names them."""

    words: str
    types: tuple[type, ...]


TEXT = Kind("text", (str,))
PATH = Kind("a path", (str, os.PathLike))
WHOLE_NUMBER = Kind("a whole number", (Integral,))
NUMBER = Kind("a number", (Real,))
NUMBER_OR_TEXT = Kind("a number or text", (Real, str))


def check_kind(kind: Kind, **arguments: object) -> None:
    for name, value in arguments.items():
        if not isinstance(value, kind.types):
            raise UsageError(f"{name} must be {kind.words}, not {value!r:.60}")


def check_optional(kind: Kind, **arguments: object) -> None:
    check_kind(kind, **{name: value for name, value in arguments.items() if value is not None})
