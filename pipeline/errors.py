"""The errors that vidkernel raises."""

import difflib
import re
from collections.abc import Iterable

_ADDRESS = re.compile(r"""\b(?!file:)[a-z][a-z0-9+]+://\S*?(?=[:;,)'"]*(?:\s|$))""", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Any network address in it is cut down to what can hold no secret."""
    return _ADDRESS.sub(lambda found: public_part(found[0]), text) if "://" in text else text


def public_part(address: str) -> str:
    """Its scheme, host and port. Keys and passwords turn up in all the other parts."""
    scheme, _, rest = address.partition("://")
    authority, *tail = re.split(r"[/?#]", rest, maxsplit=1)
    if "@" in "".join(tail):  # a password may have a slash in it, so the host isn't certain
        return f"{scheme}://..."
    host = re.match(r"(\[[\w:.%]+\]|[\w.-]*)(:\d+)?", authority.rpartition("@")[2])
    return f"{scheme}://{host[0] if host else ''}"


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
