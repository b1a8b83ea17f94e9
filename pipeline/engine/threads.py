"""Threads that work together: bounded channels between them, and one failure stops them all."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from ..cancellation import POLL_SECONDS, Cancellation

Item = TypeVar("Item")


class ThreadGroup:
    """Threads that all stop when one of them fails."""

    def __init__(self, cancellation: Cancellation) -> None:
        self._cancellation = cancellation
        self._errors: list[BaseException] = []
        self._idle = threading.local()

    @property
    def idle_seconds(self) -> float:
        """How long the calling thread has waited on channels."""
        return getattr(self._idle, "seconds", 0.0)

    def take(self, items: queue.SimpleQueue[Item]) -> Item:
        started = time.perf_counter()
        while True:
            self._cancellation.check()
            try:
                item = items.get(timeout=POLL_SECONDS)
            except queue.Empty:
                continue
            self._idle.seconds = self.idle_seconds + time.perf_counter() - started
            return item

    @contextlib.contextmanager
    def working(self, *tasks: Callable[[], None]) -> Iterator[None]:
        """Runs the tasks beside the block. When all have stopped, it raises the first error of
        any."""
        running: list[threading.Event] = []
        try:
            for task in tasks:
                done = threading.Event()
                threading.Thread(
                    target=self._work, args=(task, done), name="vidkernel", daemon=True
                ).start()
                running.append(done)
            yield
        except BaseException as error:
            self._fail(error)
        while running:
            try:
                if running[-1].wait(POLL_SECONDS):
                    running.pop()
            except BaseException as error:  # even after Ctrl-C, nothing may be closed under them
                self._fail(error)
        if self._errors:
            raise self._errors[0]

    def _work(self, task: Callable[[], None], done: threading.Event) -> None:
        try:
            task()
        except BaseException as error:
            self._fail(error)
        finally:
            done.set()

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self._cancellation.stop()


class Channel(Generic[Item]):
    """A bounded queue between two threads. `queue.Queue` is written in Python, and its cost would
    show."""

    def __init__(self, threads: ThreadGroup, length: int) -> None:
        self._threads = threads
        self._items: queue.SimpleQueue[Item | None] = queue.SimpleQueue()
        self._tickets: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(length):
            self._tickets.put(None)

    def put(self, item: Item) -> None:
        self._threads.take(self._tickets)
        self._items.put(item)

    def fill(self, items: Iterable[Item]) -> None:
        """And closes it."""
        for item in items:
            self.put(item)
        self.close()

    def close(self) -> None:
        self._items.put(None)

    def wait_until_closed(self) -> None:
        for _ in self:
            pass

    def __iter__(self) -> Iterator[Item]:
        while (item := self._threads.take(self._items)) is not None:
            self._tickets.put(None)
            yield item
