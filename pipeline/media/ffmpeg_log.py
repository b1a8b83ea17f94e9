"""FFmpeg's log, for the reasons behind errors and for what its filters print. It is one for the
whole process, so it is switched on only briefly, and no verdict on a file rests on it."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import TypeAlias

import av.logging

LogLine: TypeAlias = tuple[int, str, str]  # level, component, text


class _Log:
    """Switches FFmpeg's log on and off for the threads that need its lines."""

    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._lock = threading.Condition()
        self._levels: list[int] = []
        self._restore = contextlib.ExitStack()
        self._hosts_level: int | None = None
        self._is_overridden = False
        self._collectors = 0
        self._muters: list[None] = []  # a count that can change without the lock

    @contextlib.contextmanager
    def lines(self, level: int = av.logging.WARNING) -> Iterator[list[LogLine]]:
        """What this thread logs meanwhile, unless a hardware decoder is at work."""
        with self._lock:
            if not self._levels:
                self._take_over()
            self._levels.append(level)
            self._apply_level()
        try:
            with av.logging.Capture() as lines:
                yield lines
        finally:
            with self._lock:
                self._levels.remove(level)
                self._apply_level()
                if not self._levels:
                    self._restore.close()

    def muted(self) -> "_Muting":
        """FFmpeg 9 logs under the lock of its pool of downloaded frames, and PyAV frees a frame
        under the GIL, which logging needs: with the log on, hardware decoding deadlocks."""
        return _Muting(self)

    def mute(self) -> None:
        """Decoders would queue up at a lock, so they take it only while the log is in use. Each
        side counts itself in before it looks for the other, so one of them sees the other."""
        self._muters.append(None)
        if self._is_in_use():
            self._muters.pop()  # while it waits, which Ctrl-C may end
            with self._lock:
                self._lock.notify_all()
                self._lock.wait_for(lambda: not self._collectors)
                self._muters.append(None)
                self._apply_level()

    def unmute(self) -> None:
        self._muters.pop()
        if self._is_in_use():
            with self._lock:
                self._apply_level()
                self._lock.notify_all()

    @contextlib.contextmanager
    def all_lines(self) -> Iterator[list[LogLine]]:
        """Like `lines`, with what filters print, and with no muting meanwhile. Keep it short."""
        with self._lock:
            self._collectors += 1
            try:
                self._lock.wait_for(lambda: not self._muters)
                with self.lines(av.logging.INFO) as lines:
                    yield lines
            finally:
                self._collectors -= 1
                self._lock.notify_all()

    def _is_in_use(self) -> bool:
        is_ours = self._collectors or self._levels or self._is_overridden
        return bool(is_ours) or av.logging.get_level() is not None

    def _apply_level(self) -> None:
        if not self._is_overridden:
            self._hosts_level = av.logging.get_level()
        self._is_overridden = True  # before the level changes, for those who look without the lock
        # While `all_lines` runs, a muter that has counted itself in is about to wait.
        is_muted = self._muters and av.logging.INFO not in self._levels
        level = None if is_muted else max(self._levels, default=self._hosts_level)
        if level != av.logging.get_level():
            av.logging.set_level(level)
        self._is_overridden = level != self._hosts_level

    def _take_over(self) -> None:
        self._restore.callback(av.logging.set_skip_repeated, av.logging.get_skip_repeated())
        av.logging.set_skip_repeated(False)  # it would span files
        # Or other threads' messages would suddenly be printed.
        others = av.logging.Capture(local=False)
        others.__enter__()
        self._restore.callback(others.__exit__, None, None, None)


class _Muting:
    """Silences the log. Hardware decoders enter this for each frame, where a generator's cost would
    show."""

    def __init__(self, muted: _Log) -> None:
        self._log = muted

    def __enter__(self) -> None:
        self._log.mute()

    def __exit__(self, *_: object) -> None:
        self._log.unmute()


log = _Log()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=log.start_afresh)  # another thread may have held its lock


def reason(error: Exception, lines: list[LogLine] | None = None) -> str:
    """The cause of a failure in words: FFmpeg's log says more than its error numbers."""
    said = [text.strip() for level, _, text in lines or [] if level <= av.logging.ERROR]
    return said[0] if said else str(getattr(error, "strerror", None) or error)
