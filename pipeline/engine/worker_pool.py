"""Who encodes a job's segments: threads of this process, other processes, or an executor."""

import contextlib
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import NamedTuple

from .job import Job
from .segment_task import (
    SegmentEncoders,
    SegmentTask,
    SegmentWork,
    encode_segment,
    encode_segment_of_one_job,
)
from .workers import TaskFunction


class WorkerPool(NamedTuple):
    function: TaskFunction[SegmentTask, None]
    workers: int
    executor: Executor | None
    encoders: SegmentEncoders | None = None  # where the work is done in this process

    @property
    def are_threads_here(self) -> bool:
        """So the caller's own thread is free meanwhile."""
        return self.encoders is not None and self.executor is not None


def threads_here(
    job: Job, work: SegmentWork, count: int, cleanup: contextlib.ExitStack
) -> WorkerPool:
    """They get ready at once."""
    encoders = cleanup.enter_context(contextlib.closing(SegmentEncoders(are_many=True)))
    threads = ThreadPoolExecutor(count, "vidkernel-piece")
    cleanup.callback(threads.shutdown, cancel_futures=True)
    for _ in range(count):
        threads.submit(encoders.get_ready, work, job.cancel)
    return WorkerPool(function=encoders.encode, workers=1, executor=threads, encoders=encoders)


def other_workers(
    workers: int, executor: Executor | None, segments: int, cleanup: contextlib.ExitStack
) -> WorkerPool:
    if executor:
        return WorkerPool(function=encode_segment, workers=workers, executor=executor)
    if workers > 1 and segments > 1:
        return WorkerPool(function=encode_segment_of_one_job, workers=workers, executor=None)
    encoders = cleanup.enter_context(contextlib.closing(SegmentEncoders()))
    return WorkerPool(function=encoders.encode, workers=1, executor=None, encoders=encoders)
