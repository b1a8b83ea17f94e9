"""FFmpeg's log, for the reasons behind errors and for what its filters print. It is one for the
whole process, so it is switched on only briefly, and no verdict on a file rests on it."""

import contextlib
import threading
from collections.abc import Iterator
from typing import TypeAlias

import av.logging

LogLine: TypeAlias = tuple[int, str, str]  # level, component, text


class _Log:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._levels: list[int] = []
        self._restore = contextlib.ExitStack()

    @contextlib.contextmanager
    def lines(self, level: int = av.logging.WARNING) -> Iterator[list[LogLine]]:
        """What this thread logs meanwhile."""
        with self._lock:
            if not self._levels:
                self._take_over()
            self._levels.append(level)
            av.logging.set_level(max(self._levels))
        try:
            with av.logging.Capture() as lines:
                yield lines
        finally:
            with self._lock:
                self._levels.remove(level)
                if self._levels:
                    av.logging.set_level(max(self._levels))
                else:
                    self._restore.close()

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """FFmpeg 9 logs under the lock of its pool of downloaded frames, and PyAV frees a frame
        under the GIL, which logging needs: with the log on, hardware decoding deadlocks."""
        with self._lock:
            level = av.logging.get_level()
            av.logging.set_level(None)
            try:
                yield
            finally:
                av.logging.set_level(level)

    @contextlib.contextmanager
    def all_lines(self) -> Iterator[list[LogLine]]:
        """Like `lines`, with what filters print, and with no muting meanwhile. Keep it short."""
        with self._lock, self.lines(av.logging.INFO) as lines:
            yield lines

    def _take_over(self) -> None:
        self._restore.callback(av.logging.set_level, av.logging.get_level())
        self._restore.callback(av.logging.set_skip_repeated, av.logging.get_skip_repeated())
        av.logging.set_skip_repeated(False)  # it would span files
        # Or other threads' messages would suddenly be printed.
        others = av.logging.Capture(local=False)
        others.__enter__()
        self._restore.callback(others.__exit__, None, None, None)


log = _Log()


def reason(error: Exception, lines: list[LogLine] | None = None) -> str:
    """The cause of a failure in words: FFmpeg's log says more than its error numbers."""
    said = [text.strip() for level, _, text in lines or [] if level <= av.logging.ERROR]
    return said[0] if said else str(getattr(error, "strerror", None) or error)
