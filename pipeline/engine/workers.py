"""Runs tasks here, on local processes, or on anyone's executor."""

import _thread
import concurrent.futures
import contextlib
import itertools
import logging
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ..cancellation import Cancellation
from ..errors import CancelledError, Error, UsageError
from ..plan.callbacks import where_raised

if TYPE_CHECKING:
    from multiprocessing.connection import Connection
    from multiprocessing.sharedctypes import Synchronized

Task = TypeVar("Task")
Result = TypeVar("Result")
TaskFunction: TypeAlias = Callable[[Task, threading.Event | None], Result]
"""Takes a task, and an event that cancels it."""
Outcomes: TypeAlias = Generator[tuple[Task, Result | Error], None, None]

_CLEAN_UP_SECONDS = 10
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C is noticed only between waits
_busy = threading.Lock()


def check_jobs(jobs: int) -> None:
    if not 1 <= jobs <= 1024:
        raise UsageError(f"jobs must be between 1 and 1024, not {jobs}")


def run_all(
    function: TaskFunction[Task, Result],
    tasks: Sequence[Task],
    jobs: int,
    executor: Executor | None,
    cancel: threading.Event | None = None,
) -> Outcomes[Task, Result]:
    """Each task with its result or its error, as they finish. Closing it stops the rest."""
    cancellation = Cancellation(cancel)
    if executor:
        yield from _run_on(executor, function, tasks, cancellation)
    elif jobs == 1 or len(tasks) < 2:
        for task in tasks:
            outcome = _outcome(function, task, cancel)
            if isinstance(outcome, CancelledError):
                raise outcome
            yield task, outcome
    else:
        waiting = deque(tasks)
        while waiting:
            # A crash takes the whole pool down, so what was running is tried again, alone.
            suspects = yield from _run_locally(
                function, waiting, min(jobs, len(waiting)), cancellation
            )
            for suspect in suspects:
                if (yield from _run_locally(function, deque([suspect]), 1, cancellation)):
                    yield suspect, Error("the worker process crashed")


def _run_on(
    executor: Executor,
    function: TaskFunction[Task, Result],
    tasks: Sequence[Task],
    cancellation: Cancellation,
) -> Outcomes[Task, Result]:
    # An event reaches only this process's threads. Elsewhere, a task that has begun runs to its
    # end.
    stop = (
        threading.Event() if isinstance(executor, concurrent.futures.ThreadPoolExecutor) else None
    )
    futures: dict[Future[Result], Task] = {}
    try:
        for task in tasks:
            futures[_submit(executor, function, task, stop)] = task
        while futures:
            cancellation.check()
            with contextlib.suppress(TimeoutError):
                for future in concurrent.futures.as_completed(futures, _POLL_SECONDS):
                    if future.cancelled():
                        raise Error("the executor dropped a task, as when its scheduler is lost")
                    yield futures.pop(future), _outcome(future.result)
    finally:
        begun = [future for future in futures if not future.cancel()]
        if stop:
            stop.set()
            concurrent.futures.wait(begun)


def _submit(
    executor: Executor,
    function: TaskFunction[Task, Result],
    task: Task,
    stop: threading.Event | None,
) -> Future[Result]:
    try:
        return executor.submit(function, task, stop)
    except Exception as error:  # each kind of executor has errors of its own
        raise Error(f"the executor takes no task: {error}") from None


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise Error("--scheduler needs Dask: install vidkernel's [dask] extra") from None
    # It logs a traceback when the scheduler is lost, and the job's error says as much.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    connect: Any = Client
    try:
        client = connect(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"can't reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _outcome(function: Callable[..., Result], *arguments: object) -> Result | Error:
    try:
        return function(*arguments)
    except Error as error:
        return error
    except Exception as error:  # one task's surprise mustn't end the others
        place = where_raised(error)
        failure = Error(
            f"{type(error).__name__}: {error}" + (f" (raised by {place})" if place else "")
        )
        failure.__cause__ = error
        return failure


def _run_locally(
    function: TaskFunction[Task, Result],
    waiting: deque[Task],
    jobs: int,
    cancellation: Cancellation,
) -> Generator[tuple[Task, Result | Error], None, list[Task]]:
    """Returns the tasks that were running if the pool broke."""
    import multiprocessing

    context = multiprocessing.get_context("spawn")  # a forked child hangs in PoCL
    lifeline, our_end = context.Pipe(duplex=False)
    setup = (lifeline, context.Value("i", 0))
    running: dict[Future[Result], Task] = {}
    pool = concurrent.futures.ProcessPoolExecutor(jobs, context, _start_worker, setup)
    # Submitting starts the workers. On a thread of its own Ctrl-C can't break that off halfway,
    # and they inherit its blocked signal, so that none arrives while they import.
    starter = concurrent.futures.ThreadPoolExecutor(1, "vidkernel-start", _block_ctrl_c)
    with lifeline, pool, our_end, starter, contextlib.suppress(BrokenExecutor):
        while waiting or running:
            cancellation.check()
            while waiting and len(running) < jobs:
                submitted = starter.submit(pool.submit, _work, function, waiting[0]).result()
                running[submitted] = waiting[0]
                waiting.popleft()
            done = concurrent.futures.wait(running, _POLL_SECONDS, "FIRST_COMPLETED").done
            whole = [f for f in done if not isinstance(f.exception(), BrokenExecutor)]
            for future in whole:
                yield running.pop(future), _outcome(future.result)
            if len(whole) < len(done):
                break
    return list(running.values())


def _block_ctrl_c() -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def _work(function: TaskFunction[Task, Result], task: Task) -> Result:
    with _busy:
        return function(task, None)  # a worker is stopped by a signal


def _start_worker(lifeline: "Connection", counter: "Synchronized[int]") -> None:
    from ..devices.opencl import selection

    with counter.get_lock():
        selection.worker_number, counter.value = counter.value, counter.value + 1
    interrupts = itertools.count()

    def interrupt(*_: object) -> None:
        if not _busy.locked():
            os._exit(0)
        if next(interrupts) == 0:
            threading.Thread(target=leave, daemon=True).start()
            raise KeyboardInterrupt

    def leave() -> None:
        _busy.acquire(timeout=_CLEAN_UP_SECONDS)
        os._exit(0)

    def follow_parent() -> None:
        lifeline.poll(None)  # returns when the parent closes its end, or dies
        _thread.interrupt_main(signal.SIGTERM)
        leave()

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, interrupt)
    threading.Thread(target=follow_parent, daemon=True).start()
