"""Frees what finished jobs leave behind.

PyAV's objects refer to each other, and hold megabytes that Python's collector can't see, so it
would get to them far too late.
"""

import gc
import time

# A full collection takes tens of milliseconds, which would be a fifth of a short file's time.
_SECONDS_BETWEEN_FULL_COLLECTIONS = 2
_YOUNG_GENERATIONS = 1

_next_full_collection = 0.0


def free_finished_jobs() -> None:
    global _next_full_collection
    if time.monotonic() < _next_full_collection:
        gc.collect(_YOUNG_GENERATIONS)
    else:
        gc.collect()
        _next_full_collection = time.monotonic() + _SECONDS_BETWEEN_FULL_COLLECTIONS
