"""The token that every wait of a job looks at."""

import threading

from .errors import CancelledError

POLL_SECONDS = 0.1  # how long a wait may go without looking


class Cancellation:
    """Stops a job when the caller's event is set, or when the job itself says so. In a live job the
    event only ends the input, so that the output is finished. Thread-safe."""

    def __init__(self, event: threading.Event | None = None, is_live: bool = False) -> None:
        self._event, self._is_live = event, is_live
        self._is_stopped = False

    @property
    def ends_the_input(self) -> bool:
        return self._is_live and self._is_asked

    def end_the_input_when_asked(self) -> None:
        self._is_live = True

    def follow(self, event: threading.Event | None) -> None:
        """In place of the first."""
        self._event = event

    def stop(self) -> None:
        self._is_stopped = True

    def stop_if_asked(self) -> None:
        """For a wait before there is any output to finish."""
        self._is_stopped |= self._is_asked
        self.check()

    def check(self) -> None:
        if self._is_stopped or (self._is_asked and not self._is_live):
            raise CancelledError("the job was cancelled")

    @property
    def _is_asked(self) -> bool:
        return self._event is not None and self._event.is_set()
