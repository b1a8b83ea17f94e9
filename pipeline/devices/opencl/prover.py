"""Runs checks in a child process, since a broken runtime can abort its host or hang. One child
serves a burst of checks, and leaves when none has come for a while."""

import atexit
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable

from .listing import Device
from .runtime import Runtime
from .start_up import is_forked

_PATIENCE_SECONDS = 300  # an emulated processor needs minutes for one build
_IDLE_SECONDS = 5
_PARTING_SECONDS = 5

_lock = threading.Lock()


class _Child:
    """The process in which proofs run."""

    def __init__(self) -> None:
        with contextlib.ExitStack() as self._files:
            self._messages = self._files.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.prover_child"],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._messages,
            )
            self._files = self._files.pop_all()
        self.idle_timer: threading.Timer | None = None

    def ask(self, device: Device, check: Callable[[Runtime], None]) -> str | None:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        watchdog = _start_timer(_PATIENCE_SECONDS, self._process.kill)
        try:
            pickle.dump((device.index, device.signature, check), requests)
            requests.flush()
            problem: str | None = pickle.load(answers)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            if watchdog.finished.is_set():
                return f"no answer in {_PATIENCE_SECONDS} seconds"
            return f"the runtime crashed with status {status}: {self._last_words()}".strip(": ")
        except BaseException:
            self._process.kill()  # its answer would be taken for the next question's
            raise
        finally:
            watchdog.cancel()
        return problem

    def dismiss(self) -> None:
        """Closing its input lets it tidy up."""
        try:
            self._process.communicate(timeout=_PARTING_SECONDS)
        except (subprocess.TimeoutExpired, OSError):
            self._process.kill()
            self._process.wait()
        self._files.close()

    def _last_words(self) -> str:
        self._messages.seek(0)
        lines = self._messages.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:200] if lines else ""


_child: _Child | None = None


def run(device: Device, check: Callable[[Runtime], None]) -> str | None:
    """What went wrong, if anything did."""
    global _child
    with _lock:
        try:
            _child = _child or _Child()
        except OSError as error:
            return f"no process can be started to check it: {error}"
        if _child.idle_timer:
            _child.idle_timer.cancel()
        problem: str | None = "interrupted"
        try:
            problem = _child.ask(device, check)
        finally:
            if problem:  # a wrong program may have written anywhere
                _child.dismiss()
                _child = None
            else:
                _child.idle_timer = _start_timer(_IDLE_SECONDS, dismiss)
        return problem


@atexit.register
def dismiss() -> None:
    global _child
    if not is_forked() and _lock.acquire(blocking=False):
        try:
            if _child:
                _child.dismiss()
            _child = None
        finally:
            _lock.release()


def _start_timer(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer
