"""Who encodes a job's segments: threads of this process, other processes, or an executor."""

import contextlib
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

from .job import Job
from .span_worker import SpanTask, SpanWork, SpanWorker, render_span, render_span_of_one_job
from .workers import TaskFunction


class WorkerPool(NamedTuple):
    function: TaskFunction[SpanTask, None]
    workers: int
    executor: Executor | None
    encoders: SpanWorker | None = None  # where the work is done in this process

    @property
    def are_threads_here(self) -> bool:
        """So the caller's own thread is free meanwhile."""
        return self.encoders is not None and self.executor is not None


def threads_here(job: Job, work: SpanWork, count: int, cleanup: contextlib.ExitStack) -> WorkerPool:
    """They get ready at once."""
    encoders = cleanup.enter_context(contextlib.closing(SpanWorker(are_many=True)))
    threads = ThreadPoolExecutor(count, "vidkernel-piece")
    cleanup.callback(threads.shutdown, cancel_futures=True)
    for _ in range(count):
        threads.submit(encoders.get_ready, work, job.cancel)
    return WorkerPool(function=encoders.encode, workers=1, executor=threads, encoders=encoders)


def other_workers(
    workers: int, executor: Executor | None, segments: int, cleanup: contextlib.ExitStack
) -> WorkerPool:
    if executor:
        return WorkerPool(function=render_span, workers=workers, executor=executor)
    if workers > 1 and segments > 1:
        return WorkerPool(function=render_span_of_one_job, workers=workers, executor=None)
    encoders = cleanup.enter_context(contextlib.closing(SpanWorker()))
    return WorkerPool(function=encoders.encode, workers=1, executor=None, encoders=encoders)
