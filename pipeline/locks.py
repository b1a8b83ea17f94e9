"""Tells a live process's temporary files from those that a killed one left behind."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path


def lock(path: Path, wait: bool = False) -> int | None:
    """A descriptor that holds the lock. None if it is taken, or files can't be locked here."""
    if sys.platform == "win32":
        return None
    import fcntl

    with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
        descriptor = os.open(path, os.O_RDONLY)
        undo.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        undo.pop_all()
        return descriptor
    return None


def abandoned(paths: Iterable[Path]) -> Iterator[Path]:
    """Those that nobody holds, each locked while the caller removes it."""
    for path in paths:
        if (descriptor := lock(path)) is not None:
            try:
                yield path
            finally:
                os.close(descriptor)
