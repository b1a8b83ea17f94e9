"""The token that every wait of a job looks at."""

import threading

from .errors import CancelledError

POLL_SECONDS = 0.1  # how long a wait may go without looking


class Cancellation:
    """Stops a job when the caller's event is set, or when the job itself says so. Thread-safe."""

    def __init__(self, event: threading.Event | None = None) -> None:
        self._event = event
        self._is_stopped = False

    def stop(self) -> None:
        self._is_stopped = True

    def check(self) -> None:
        if self._is_stopped or (self._event is not None and self._event.is_set()):
            raise CancelledError("the job was cancelled")
