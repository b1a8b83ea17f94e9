"""The errors that vidkernel raises."""

import difflib
import re
from collections.abc import Iterable

_PASSWORD = re.compile(r"(://?[^/\s:@]*):\S*@")
_SECRET_VALUE = re.compile(
    r"([?&][\w-]*(?:pass|pwd|token|key|secret|auth|sig)[\w-]*=)[^&\s]*?(?=[&\s]|: |$)",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """Of any network address in it."""
    return _SECRET_VALUE.sub(r"\1***", _PASSWORD.sub(r"\1:***@", text)) if ":/" in text else text


class Error(Exception):
    """Base of every error that vidkernel raises. The message names the cause."""

    def __init__(self, *arguments: object) -> None:
        super().__init__(
            *(without_secrets(each) if isinstance(each, str) else each for each in arguments)
        )


class UsageError(Error):
    """The request is wrong in itself: an unknown filter, codec or device, or a bad argument."""


class CancelledError(Error):
    """The caller asked the job to stop, or another of its threads has failed."""


class NoSuchFrameError(UsageError, IndexError):
    """A frame's number or time lies outside the video."""


class NoWorkingDeviceError(Error):
    """The message names the fix."""


class UnprovedError(NoWorkingDeviceError):
    """A device gave a wrong result, or crashed, when one of its programs was proved."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a mistyped name, with the nearest right one or a short list of choices."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        return UsageError(f"unknown {kind} {name!r}; did you mean {nearest[0]!r}?")
    if 0 < len(choices) <= 20:
        return UsageError(f"unknown {kind} {name!r}; choose from {', '.join(choices)}")
    return UsageError(f"unknown {kind} {name!r}")
