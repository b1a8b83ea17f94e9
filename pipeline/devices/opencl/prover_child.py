"""The prover's child process. It reads pickled checks, and answers each with its problem."""

import contextlib
import functools
import os
import pickle
import signal
import sys

import pyopencl as cl

from ...errors import Error
from .listing import list_devices
from .runtime import BuildError, Runtime


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # compilers print, and must not be taken for answers
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            index, signature, check = pickle.load(sys.stdin.buffer)
            problem = None
            try:
                check(_runtime(index, signature))
            except (Error, BuildError, cl.Error) as error:
                problem = " ".join(str(error).split())[:400]
            pickle.dump(problem, answers)
            answers.flush()


@functools.cache
def _runtime(index: int, signature: tuple[str, ...]) -> Runtime:
    """The parent's list may differ from ours, if its program loaded pyopencl first."""
    alike = [device for device in list_devices() if device.signature == signature]
    if not alike:
        raise Error("a new process doesn't find the device")
    device = next((device for device in alike if device.index == index), alike[0])
    return Runtime(device, cl.Context([device.handle]), loads_programs=False)


if __name__ == "__main__":
    main()
