"""Where an output goes, and what is left there when a job fails."""

import contextlib
import os
from collections.abc import Iterator, Sequence

import av

from ..cancellation import Cancellation
from ..errors import Error
from ..media.ffmpeg_log import reason
from ..media.pipes import PIPE, Pipe
from ..media.writing.layout import Layout
from ..media.writing.output_file import check_destination, replacing
from ..media.writing.writer import Writer


@contextlib.contextmanager
def output_file(destination: str, inputs: Sequence[str], overwrite: bool) -> Iterator[str]:
    """The name to write to."""
    if destination == PIPE:
        if os.isatty(1):
            raise Error("won't write video to a terminal; pipe it, or name a file")
        yield PIPE
    else:
        check_destination(destination, inputs, overwrite)
        with replacing(destination, overwrite) as temporary:
            yield temporary


@contextlib.contextmanager
def writing(
    name: str, destination: str, layout: Layout, cancellation: Cancellation
) -> Iterator[Writer]:
    """Enter it on the thread that writes, which is then also the one that closes."""
    pipe = Pipe(os.dup(1), cancellation) if name == PIPE else None
    writer = None
    try:
        writer = Writer(pipe or name, layout, cancellation)
        yield writer
        writer.finish()
    except BaseException as error:
        with contextlib.suppress(OSError):
            pipe.close() if pipe else os.unlink(name)
        if writer:
            writer.abandon()
        if isinstance(error, av.FFmpegError | OSError):
            where = "to standard output" if pipe else destination
            raise Error(f"can't write {where}: {reason(error)}") from None
        raise
    if pipe:
        pipe.close()
