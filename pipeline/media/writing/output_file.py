"""Nothing half-written ever bears an output's name."""

import contextlib
import hashlib
import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import Error, UsageError
from ...locks import abandoned, lock
from ..pipes import is_pipe


def check_destination(destination: str, inputs: Iterable[str | int], overwrite: bool) -> None:
    if is_pipe(destination) or (os.path.exists(destination) and not os.path.isfile(destination)):
        raise Error(f"can't write {destination}: it is not a regular file")
    if not os.path.exists(destination):
        return
    check_not_read(destination, [destination], inputs)
    if not overwrite:
        raise Error(f"{destination} exists; use -y to replace it")


def check_not_read(name: str, outputs: Iterable[str | int], inputs: Iterable[str | int]) -> None:
    """Files are given by name or by descriptor."""
    if (written := _regular_files(outputs)) and written & _regular_files(inputs):
        raise UsageError(f"{name} is the input, or a file that the job reads; write to another")


def _regular_files(files: Iterable[str | int]) -> set[tuple[int, int]]:
    found = set()
    for file in files:
        with contextlib.suppress(OSError, ValueError):
            if stat.S_ISREG((status := os.stat(file)).st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


@contextlib.contextmanager
def write_errors(destination: str) -> Iterator[None]:
    """Only for code that writes, or an input's error would be blamed on the output."""
    try:
        yield
    except OSError as error:
        raise Error(f"can't write {destination}: {error.strerror or error}") from None


def mode_for(destination: str) -> int:
    """What takes a private file's place is private from its first byte."""
    if sys.platform == "win32" or not os.path.exists(destination):
        return 0o666
    return stat.S_IMODE(os.stat(destination).st_mode) & 0o666 | 0o600


@contextlib.contextmanager
def replacing(
    destination: str, overwrite: bool = True, folder: Path | None = None, is_durable: bool = True
) -> Iterator[str]:
    """A temporary file that takes the destination's name if the block ends well."""
    final = Path(os.path.realpath(destination))
    folder = folder or final.parent
    prefix = f".vidkernel-{hashlib.sha256(os.fsencode(final.name)).hexdigest()[:12]}-"
    temporary = folder / f"{prefix}{secrets.token_hex(4)}.part"
    with contextlib.ExitStack() as cleanup:
        with write_errors(destination):
            temporary.touch(mode_for(destination), exist_ok=False)
        cleanup.callback(_remove, temporary)
        if (descriptor := lock(temporary, wait=True)) is not None:
            cleanup.callback(os.close, descriptor)
        yield str(temporary)
        with write_errors(destination):
            if is_durable:  # or a power cut could leave the name on an empty file
                with temporary.open("rb+") as written:
                    os.fsync(written.fileno())
            check_destination(destination, [], overwrite)  # it may have appeared meanwhile
            # Windows' only mode is read-only, which would keep the temporary file from being
            # removed.
            if final.exists() and sys.platform != "win32":
                shutil.copymode(final, temporary)
            temporary.replace(final)
    # Those of earlier tries that were killed. Windows itself refuses to remove one that is in use.
    others = folder.glob(f"{prefix}*.part")
    for remains in others if sys.platform == "win32" else abandoned(others):
        _remove(remains)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
