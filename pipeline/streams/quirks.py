"""Differences between PyAV 18 and 19, and FFmpeg's log."""

import contextlib
import threading
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, TypeAlias

import av
import av.format
import av.logging

LogLine: TypeAlias = tuple[int, str, str]  # level, component, text
AnyPacket: TypeAlias = "av.Packet[Any]"

# Tags that aren't UTF-8 keep their bytes. PyAV 19 does that by itself, and rejects the argument.
_TAG_ARGUMENTS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


def open_container(file: Any, mode: str, **arguments: Any) -> Any:
    opener: Any = av.open
    return opener(file, mode, **_TAG_ARGUMENTS, **arguments)


def fraction(value: Any, default: Fraction | int = 0) -> Fraction:
    """PyAV gives a Fraction, an AVRational or None, and zero for unknown."""
    if value and type(value) is Fraction:
        return value
    return Fraction(value.numerator, value.denominator) if value else Fraction(default)


def has_flag(container_format: Any, name: str) -> bool:
    return bool(container_format.flags & av.format.Flags[name].value)


def is_quicktime(container: Any) -> bool:
    """For inputs: one demuxer reads MP4, MOV and their kin."""
    return bool(container.format.name.startswith("mov,"))


def side_data(frame: av.VideoFrame) -> Any:
    """A mapping that also takes the names of its keys, which its stubs don't admit."""
    return frame.side_data


def has_captions(frame: av.VideoFrame) -> bool:
    side = side_data(frame)
    return len(side) > 0 and "A53_CC" in side  # asked of every frame, and the lookup is slow


def codec_name(stream: Any) -> str:
    """The format's name, such as av1, not the decoder's, such as libdav1d."""
    if stream.codec_context:
        return str(stream.codec_context.codec.canonical_name)
    return str((stream.type == "data" and stream.name) or "unknown")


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
