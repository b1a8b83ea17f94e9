"""The command line: the only importer of typer, and the only code that prints or exits."""

import contextlib
import gc
import os


def main() -> None:
    # NumPy's linear algebra is never used in bulk, and starting its threads takes time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage, so collecting it only delays the start.
    usual = gc.get_threshold()
    gc.set_threshold(300_000)
    gc.callbacks.append(lambda phase, _: gc.set_threshold(*usual))
    # The codecs' threads then finish their turn when one of ours wakes, and keep their caches.
    with contextlib.suppress(AttributeError, OSError):  # only Linux has it
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    from .app import app

    try:
        app(prog_name="vidkernel")
    finally:
        gc.freeze()  # and the same at the exit
