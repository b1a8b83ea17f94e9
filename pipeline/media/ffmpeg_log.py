"""FFmpeg's log."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, TypeAlias

import av
import av.format
import av.logging

LogLine: TypeAlias = tuple[int, str, str]  # level, component, text


class _Log:
    """FFmpeg's log is one for the process, and some damage shows nowhere else. It is switched on
    while anyone listens, and then put back as it was."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._levels: list[int] = []
        self._restore = contextlib.ExitStack()
        self._unclaimed: list[LogLine] = []
        self._decoders = 0

    @contextlib.contextmanager
    def listening(self, level: int = av.logging.WARNING, decoding: bool = False) -> Iterator[None]:
        with self._lock:
            if not self._levels:
                self._restore.callback(av.logging.set_level, av.logging.get_level())
                self._restore.callback(av.logging.set_skip_repeated, av.logging.get_skip_repeated())
                av.logging.set_skip_repeated(False)  # it would span files
                capture: Any = av.logging.Capture(local=False)
                self._unclaimed = self._restore.enter_context(capture)
            self._levels.append(level)
            self._decoders += decoding
            av.logging.set_level(max(self._levels))
        try:
            yield
        finally:
            with self._lock:
                self._levels.remove(level)
                if decoding:
                    self._decoders -= 1
                    self._unclaimed.clear()
                if self._levels:
                    av.logging.set_level(max(self._levels))
                else:
                    self._restore.close()

    @contextlib.contextmanager
    def lines(self, level: int = av.logging.WARNING) -> Iterator[list[LogLine]]:
        """What this thread logs meanwhile."""
        with self.listening(level), av.logging.Capture() as lines:
            yield lines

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

    def from_decoder_threads(self) -> list[LogLine]:
        """What FFmpeg's own threads have logged, if it can only be about the caller's file."""
        lines = self._unclaimed[:]
        del self._unclaimed[: len(lines)]
        return lines if self._decoders == 1 else []


log = _Log()


def reason(error: Exception, lines: list[LogLine] | None = None) -> str:
    """The cause of a failure in words: FFmpeg's log says more than its error numbers."""
    said = [text.strip() for level, _, text in lines or [] if level <= av.logging.ERROR]
    return said[0] if said else str(getattr(error, "strerror", None) or error)
