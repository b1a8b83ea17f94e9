"""Messages, progress and exit statuses."""

import _thread
import contextlib
import io
import json
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

import typer

from ..errors import Error, UsageError

FAILED, WRONG_USAGE, DAMAGED = 1, 2, 3
_FINALIZER_SECONDS = 0.05  # enough for one to end

# All but the line breaks of our own indented messages.
_CONTROL = re.compile(
    r"\n(?!  )|[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """File names and tags can hold escape codes, which a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def escape_unprintable_output() -> None:
    """A legacy code page lacks most characters. Python does the same for standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str, file: TextIO | None = None) -> None:
    # A job goes on when nobody reads its messages any more. A lost result is another matter.
    with contextlib.suppress(OSError) if file is sys.stderr else contextlib.nullcontext():
        typer.echo(printable(text), file)


def say_json(value: object, file: TextIO | None = None) -> None:
    typer.echo(json.dumps(value, indent=2), file)


@contextlib.contextmanager
def flushed_output() -> Iterator[None]:
    """A result that is redirected to a full disk must not pass for written."""
    try:
        try:
            yield
        finally:
            print(end="", flush=True)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):  # the reader has seen enough
            say(f"error: {error}", sys.stderr)
        sys.exit(FAILED)


class _Messages(logging.Handler):
    """Prints the library's log records as warnings and notes."""

    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning" if record.levelno >= logging.WARNING else "note"
        # The user knows which file they gave.
        say(f"{kind}: {getattr(record, 'finding', record.getMessage())}", sys.stderr)


class Signals:
    """Handles Ctrl-C and its like. With `is_gentle`, the first signal only sets the event, so that
    the job can end by itself."""

    def __init__(self) -> None:
        self.asked_to_stop, self.is_gentle = threading.Event(), False
        self.received: list[int] = []

    def take(self, number: int, _: object) -> None:
        self.received.append(number)
        if self.is_gentle:
            self.asked_to_stop.set()
        if (
            len(self.received) == 1 + self.is_gentle
        ):  # a later one must not break off the cleaning up
            raise KeyboardInterrupt

    def take_again_if_dropped(self, dropped: "sys.UnraisableHookArgs") -> None:
        """Python drops what is raised inside a finalizer, and every import runs some."""
        if dropped.exc_type is not KeyboardInterrupt or not self.received:
            sys.__unraisablehook__(dropped)
            return
        again = threading.Timer(_FINALIZER_SECONDS, _thread.interrupt_main, [self.received.pop()])
        again.daemon = True
        again.start()


@contextlib.contextmanager
def running(quiet: bool = False) -> Iterator[Signals]:
    """Shows the library's warnings, and turns errors and signals into a message and a status."""
    logger = logging.getLogger("vidkernel")
    logger.addHandler(_Messages())
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    signals = Signals()
    sys.unraisablehook = signals.take_again_if_dropped
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN):
            signal.signal(number, signals.take)
    try:
        yield signals
    except BaseException as error:
        if signals.received:  # an import that it broke off raises any kind of error
            say("stopped", sys.stderr)
            raise typer.Exit(128 + signals.received[0]) from None
        from ..plan.callbacks import where_raised

        if place := where_raised(error):
            _show_traceback(error)
            say(f"error: {place}: {type(error).__name__}: {error}", sys.stderr)
            raise typer.Exit(FAILED) from None
        if not isinstance(error, Error | MemoryError):
            raise
        say(f"error: {str(error) or 'out of memory'}", sys.stderr)
        raise typer.Exit(WRONG_USAGE if isinstance(error, UsageError) else FAILED) from None


def _show_traceback(error: BaseException) -> None:
    """Of a user's function, without our own calls above it."""
    import traceback

    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    for line in "".join(report.format()).splitlines():
        say(line, sys.stderr)


@contextlib.contextmanager
def progress_bar(unit: str, quiet: bool) -> Iterator[Callable[[int, int | None], None] | None]:
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class Speed(progress.ProgressColumn):
        """A column with the frames or files a second."""

        def render(self, task: progress.Task) -> Text:
            return Text(f"{task.speed or 0:.1f} {unit}/s")

    columns = (
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        Speed(),
        progress.TimeRemainingColumn(),
        "left",
    )
    with progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        task = bar.add_task(unit, total=None)

        def update(done: int, total: int | None) -> None:
            if not bar.tasks[0].completed and done > 1:  # resumed work says nothing about speed
                bar.reset(task, completed=done)
            bar.update(task, completed=done, total=total and max(total, done))

        yield update
