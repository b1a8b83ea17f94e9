"""What is remembered between runs: passed proofs and built programs. Each file is sealed with a
digest, so a damaged one counts as absent, and is made again."""

import contextlib
import functools
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

_SEAL_BYTES = 32
_LEAST_FREE_BYTES = 32 << 20  # PoCL aborts if it can't write a program out


def key(kind: str, *identity: object) -> str:
    return f"{kind}-{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"


def read(name: str) -> bytes | None:
    if (home := folder()) is None:
        return None
    try:
        stored = (home / name).read_bytes()
    except OSError:
        return None
    seal, content = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
    return content if seal == _seal(name, content) else None


def write(name: str, content: bytes) -> None:
    if home := folder():
        with contextlib.suppress(OSError):  # the work is then done again next time
            (home / name).write_bytes(_seal(name, content) + content)


def forget(name: str) -> None:
    if home := folder():
        with contextlib.suppress(OSError):
            (home / name).unlink()


def folder() -> Path | None:
    """None if there is nowhere to write."""
    return _first_usable(os.environ.get("VIDKERNEL_CACHE"))


@functools.cache
def _first_usable(chosen: str | None) -> Path | None:
    for candidate in _candidates(chosen):
        with contextlib.suppress(OSError):
            candidate.mkdir(parents=True, exist_ok=True)
            has_room = shutil.disk_usage(candidate).free >= _LEAST_FREE_BYTES
            if has_room and os.access(candidate, os.W_OK):
                return candidate.absolute()
    return None


def _candidates(chosen: str | None) -> Iterator[Path]:
    yield Path(chosen or platformdirs.user_cache_dir("vidkernel"))
    with contextlib.suppress(OSError):  # containers often have no home to write to
        yield _own_temporary_folder()


def _own_temporary_folder() -> Path:
    if sys.platform == "win32":  # where each user has a temporary folder of their own
        return Path(tempfile.gettempdir(), "vidkernel")
    path = Path(tempfile.gettempdir(), f"vidkernel-{os.getuid()}")
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    # We run the code that we find there, so nobody else may have put it there.
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        return Path(tempfile.mkdtemp(prefix="vidkernel-"))
    return path


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()
