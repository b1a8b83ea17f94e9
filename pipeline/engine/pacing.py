"""Keeps a job in step with the clock on the wall."""

import time
from collections.abc import Callable, Iterable, Iterator

from av import VideoFrame

from ..cancellation import POLL_SECONDS, Cancellation
from ..media.reading.source import Source
from .report import Stats

_MOST_BEHIND = 0.5  # seconds


def keeping_up(
    frames: Iterable[VideoFrame], source: Source, waited: Callable[[], float], stats: Stats
) -> Iterator[VideoFrame]:
    """Drops frames where the rest of the job is slower than they are shown. `waited` gives the
    seconds that this thread has waited for it. A source that sends faster than that just waits."""
    behind, last_waited, count = 0.0, waited(), 0
    last_time: float | None = None
    for frame in frames:
        count += 1
        now, time_shown = waited(), frame.time or 0.0
        behind = max(
            behind + now - last_waited - (0 if last_time is None else time_shown - last_time), 0
        )
        last_waited, last_time = now, time_shown
        if behind <= _MOST_BEHIND:
            yield frame
            continue
        stats.frames_dropped += 1
        if stats.frames_dropped == 1:
            source.findings.lose(
                f"the job can't keep up with the source, and drops frames from {time_shown:.2f} "
                "s on"
            )
    if stats.frames_dropped:
        source.findings.lose(f"{stats.frames_dropped} of {count} frames were dropped")


def in_real_time(frames: Iterable[VideoFrame], cancellation: Cancellation) -> Iterator[VideoFrame]:
    """For a file that is broadcast, whose receivers would be flooded."""
    zero = None
    for frame in frames:
        zero = zero or time.monotonic() - (frame.time or 0.0)
        while (early := zero + (frame.time or 0.0) - time.monotonic()) > 0:
            cancellation.check()
            time.sleep(min(early, POLL_SECONDS))
        yield frame
