"""Pipes as inputs and outputs. FFmpeg would wait on one for ever, so it gets a file object whose
waits can be cancelled."""

import contextlib
import os
import queue
import select
import stat
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Self, TypeVar

from ..cancellation import POLL_SECONDS, Cancellation

Result = TypeVar("Result")

PIPE = "-"
_WINDOWS_PIPE_FOLDERS = ("\\\\.\\pipe\\", "\\\\?\\pipe\\")


def is_pipe(name: str) -> bool:
    # Windows opens a pipe to look at it, which would use up its one connection.
    if name == PIPE or os.path.normcase(name).startswith(_WINDOWS_PIPE_FOLDERS):
        return True
    try:
        return stat.S_ISFIFO(os.stat(name).st_mode)
    except (OSError, ValueError):
        return False


def label_of(name: str) -> str:
    return "standard input" if name == PIPE else name


class Pipe:
    """A pipe whose waits can be cancelled. It has no `seek`, because Windows lets a seek on a pipe
    succeed without moving."""

    def __init__(self, descriptor: int, cancellation: Cancellation) -> None:
        self._descriptor, self._cancellation = descriptor, cancellation
        self._helper = _Helper()
        self._is_closed = False

    @classmethod
    def from_name(cls, name: str, cancellation: Cancellation, is_output: bool = False) -> Self:
        """Opening a named pipe waits for its other end."""
        if name == PIPE:
            return cls(os.dup(1 if is_output else 0), cancellation)
        with contextlib.closing(_Helper()) as helper:
            flags = (os.O_WRONLY if is_output else os.O_RDONLY) | getattr(os, "O_BINARY", 0)
            return cls(
                helper.call(partial(os.open, name, flags), cancellation.stop_if_asked), cancellation
            )

    def read(self, size: int) -> bytes:
        try:
            if sys.platform == "win32":  # which can't poll a pipe
                return self._helper.call(
                    partial(os.read, self._descriptor, size), self._check_reading
                )
            poll = select.poll()
            poll.register(self._descriptor, select.POLLIN)
            while True:
                self._check_reading()
                if poll.poll(POLL_SECONDS * 1000):
                    return os.read(self._descriptor, size)
        except EOFError:
            return b""

    def write(self, content: bytes) -> int:
        """Polling would promise room for only a few kilobytes at a time."""
        if not self._is_closed:
            self._helper.call(partial(self._write_all, content), self._cancellation.check)
        return len(content)

    def close(self) -> None:
        """Whatever FFmpeg writes after this goes nowhere."""
        if not self._is_closed:
            self._is_closed = True
            self._helper.close(last=partial(os.close, self._descriptor))

    def _check_reading(self) -> None:
        self._cancellation.check()
        if self._cancellation.ends_the_input:
            raise EOFError

    def _write_all(self, content: bytes) -> None:
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]


class _Helper:
    """Makes calls that may never return on a thread that can be left behind. It holds nothing but
    a descriptor and bytes of its own."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._has_started = self._is_busy = False

    def call(self, function: Callable[[], Result], check: Callable[[], None]) -> Result:
        """`check` raises to give up waiting."""
        if not self._has_started:
            self._has_started = True
            threading.Thread(target=self._serve, name="vidkernel-pipe", daemon=True).start()
        outcome: queue.SimpleQueue[Result | OSError] = queue.SimpleQueue()

        def attempt() -> None:
            try:
                outcome.put(function())
            except OSError as error:
                outcome.put(error)

        check()
        self._is_busy = True
        self._calls.put(attempt)
        while True:
            with contextlib.suppress(queue.Empty):
                result = outcome.get(timeout=POLL_SECONDS)
                break
            check()
        self._is_busy = False
        if isinstance(result, OSError):
            raise result
        return result

    def close(self, last: Callable[[], None] = lambda: None) -> None:
        """`last` is called once no other call is under way."""
        if self._is_busy:
            self._calls.put(last)
        else:
            last()
        self._calls.put(None)

    def _serve(self) -> None:
        for function in iter(self._calls.get, None):
            function()
