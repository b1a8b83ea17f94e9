"""The state that OpenCL runtimes start in, and which process they belong to."""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import cache

FORKED = (
    "OpenCL can't be used in a process that was forked after its parent used it. "
    "To fix it, start processes with multiprocessing's 'spawn' method"
)

_OWNER = os.getpid()
_replaced: dict[str, str | None] = {}


def prepare_environment() -> None:
    """Call before pyopencl is imported. Its cache and PoCL's fail on a damaged file or in a home
    that can't be written, and PoCL's takes the process with it. So neither outlives the process,
    and `cache` keeps the programs instead."""
    settings = {"PYOPENCL_NO_CACHE": "1"}
    with contextlib.suppress(OSError):  # PoCL then lists no device, and the advice says why
        settings["POCL_CACHE_DIR"] = _scratch_folder()
    for name, value in settings.items():
        _replaced[name] = os.environ.get(name)
        os.environ[name] = value


def restore_environment() -> None:
    """Call once the runtimes have started, so that child processes don't inherit our settings."""
    while _replaced:
        name, value = _replaced.popitem()
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def is_forked() -> bool:
    """A fork copies a runtime without its threads, so the first wait would never end."""
    return os.getpid() != _OWNER


def _scratch_folder() -> str:
    if (home := cache.folder()) is None:
        return os.devnull
    parent = home / "scratch"
    parent.mkdir(exist_ok=True)
    # Not while another process has made its folder and has yet to lock it.
    if (turn := _lock(parent, wait=True)) is None:
        scratch = tempfile.mkdtemp(dir=parent)
    else:
        try:
            _remove_abandoned(parent)
            scratch = tempfile.mkdtemp(dir=parent)
            _lock(Path(scratch))  # held until the process ends
        finally:
            os.close(turn)
    atexit.register(_remove_own, scratch)
    return scratch


def _remove_abandoned(parent: Path) -> None:
    """A process that was killed leaves its folder, but not its lock."""
    for other in parent.iterdir():
        if (descriptor := _lock(other)) is not None:
            shutil.rmtree(other, ignore_errors=True)
            os.close(descriptor)


def _remove_own(scratch: str) -> None:
    if not is_forked():
        shutil.rmtree(scratch, ignore_errors=True)


def _lock(folder: Path, wait: bool = False) -> int | None:
    """A descriptor that holds the lock. None if it is taken, or folders can't be locked here."""
    if sys.platform == "win32":
        return None
    import fcntl

    with contextlib.suppress(OSError), contextlib.ExitStack() as undo:
        descriptor = os.open(folder, os.O_RDONLY)
        undo.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        undo.pop_all()
        return descriptor
    return None
