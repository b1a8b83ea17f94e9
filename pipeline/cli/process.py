"""Tunes the process for one job. The library leaves all this to the program that it runs in."""

import atexit
import contextlib
import ctypes
import gc
import os
import platform
import struct
import sys
from collections.abc import Iterator

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # glibc has no wrapper before 2.41
_SCHED_ATTR = struct.Struct("IIQiIQQQ")  # size, policy, flags, nice, priority, slice, and unused
_SLICE_NANOSECONDS = 20_000_000


@contextlib.contextmanager
def tuned() -> Iterator[None]:
    """The block must flush what it prints."""
    # NumPy's linear algebra is never used in bulk, and starting its threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage, so collecting it only delays the start.
    usual = gc.get_threshold()
    gc.set_threshold(300_000)
    gc.callbacks.append(lambda phase, _: gc.set_threshold(*usual))
    _fill_closed_streams()
    _ask_for_long_turns()
    status: list[int] = []
    atexit.register(_leave, status)  # before any library's handler, so that it runs after them
    try:
        yield
    except SystemExit as stop:
        if isinstance(stop.code, int):
            status.append(stop.code)
        raise


def _fill_closed_streams() -> None:
    """Or the next file to be opened would take the place, and libraries would print into it."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))


def _ask_for_long_turns() -> None:
    """There are more threads than cores, and each switch costs a codec its cache. Threads inherit
    the policy. Linux before 6.12 ignores the slice, and a refusal does no harm."""
    call = _SCHED_SETATTR.get(platform.machine())
    if sys.platform != "linux" or sys.maxsize < 1 << 32 or not call:
        return
    if os.sched_getscheduler(0) == os.SCHED_OTHER:  # any other was the user's choice
        request = _SCHED_ATTR.pack(
            _SCHED_ATTR.size, os.SCHED_BATCH, 0, os.nice(0), 0, _SLICE_NANOSECONDS, 0, 0
        )
        ctypes.CDLL(None).syscall(call, 0, request, 0)


def _leave(status: list[int]) -> None:
    """Skips taking the interpreter and the OpenCL runtimes apart: a twentieth of a short job."""
    if status:
        os._exit(*status)
