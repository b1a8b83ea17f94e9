"""Threads that work together: bounded channels between them, and one failure stops them all."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_POLL_SECONDS = 0.1
_PIPE_PATIENCE_SECONDS = 1.0
_END = object()


class _StoppedError(Exception):
    """Another thread has failed."""


class Crew:
    def __init__(self) -> None:
        self._errors: list[BaseException] = []
        self._idle = threading.local()

    @property
    def idle_seconds(self) -> float:
        """How long the calling thread has waited on channels."""
        return getattr(self._idle, "seconds", 0.0)

    def check(self) -> None:
        if self._errors:
            raise _StoppedError

    def take(self, items: queue.SimpleQueue[Any]) -> Any:
        started = time.perf_counter()
        while True:
            self.check()
            try:
                item = items.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            self._idle.seconds = self.idle_seconds + time.perf_counter() - started
            return item

    @contextlib.contextmanager
    def working(self, *tasks: Callable[[], None], on_pipes: bool) -> Iterator[None]:
        """Runs the tasks beside the block, and raises the first error of any. A task that is stuck
        on a pipe can't be woken, so it is left behind."""
        finished = [threading.Event() for _ in tasks]

        def work(task: Callable[[], None], done: threading.Event) -> None:
            try:
                task()
            except BaseException as error:
                self._errors.append(error)
            finally:
                done.set()

        try:
            for pair in zip(tasks, finished, strict=True):
                threading.Thread(target=work, args=pair, name="vidkernel", daemon=True).start()
            yield
            for done in finished:
                while not done.wait(_POLL_SECONDS):
                    self.check()
        except BaseException as error:
            self._errors.append(error)
            for done in finished:
                done.wait(_PIPE_PATIENCE_SECONDS if on_pipes else None)
        if self._errors:
            raise self._errors[0]


class Channel:
    """Bounded by tickets, since `queue.Queue` is written in Python and its cost shows."""

    def __init__(self, crew: Crew, length: int) -> None:
        self._crew = crew
        self._items: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._tickets: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(length):
            self._tickets.put(None)

    def put(self, item: object) -> None:
        self._crew.take(self._tickets)
        self._items.put(item)

    def close(self) -> None:
        self.put(_END)

    def __iter__(self) -> Iterator[Any]:
        while (item := self._crew.take(self._items)) is not _END:
            self._tickets.put(None)
            yield item
