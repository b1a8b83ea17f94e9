"""Nothing half-written ever bears an output's name."""

import contextlib
import hashlib
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import Error, UsageError
from ..pipes import is_pipe


def check_destination(destination: str, inputs: Iterable[str], overwrite: bool) -> None:
    if is_pipe(destination) or (os.path.exists(destination) and not os.path.isfile(destination)):
        raise Error(f"can't write {destination}: it is not a regular file ('-' writes to a pipe)")
    if not os.path.exists(destination):
        return
    files = [name for name in inputs if not is_pipe(name) and os.path.exists(name)]
    if any(os.path.samefile(name, destination) for name in files):
        raise UsageError(f"{destination} is the input; write to another file")
    if not overwrite:
        raise Error(f"{destination} exists; use -y to replace it")


@contextlib.contextmanager
def replacing(
    destination: str, overwrite: bool = True, folder: Path | None = None
) -> Iterator[str]:
    """A temporary file that takes the destination's name if the block ends well."""
    final = Path(os.path.realpath(destination))
    folder = folder or final.parent
    prefix = f".vidkernel-{hashlib.sha256(os.fsencode(final.name)).hexdigest()[:12]}-"
    temporary = folder / f"{prefix}{secrets.token_hex(4)}.part"
    try:
        temporary.touch(exist_ok=False)
        yield str(temporary)
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())  # or a power cut could leave the name on an empty file
        check_destination(destination, [], overwrite)  # it may have appeared meanwhile
        # Windows' only mode is read-only, which would keep the temporary file from being removed.
        if final.exists() and sys.platform != "win32":
            shutil.copymode(final, temporary)
        temporary.replace(final)
    except OSError as error:
        raise Error(f"can't write {destination}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
    with contextlib.suppress(OSError):
        for remains in folder.glob(f"{prefix}*.part"):  # of earlier tries that were killed
            remains.unlink()
