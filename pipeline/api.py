"""`transcode`: one file, whole or in segments."""

import os
from concurrent.futures import Executor
from typing import Unpack

from .jobs.single import transcode_file
from .picture.chain import Chain
from .report import Report
from .settings import Options, PathName, Settings
from .transcoder import Progress


def transcode(
    src: PathName,
    dst: PathName,
    chain: Chain = "vflip",
    *,
    progress: Progress | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Report:
    """Writes `src` to `dst` with the chain applied to its picture, and everything else kept.

    `dst` appears only when it is complete. Losses and damage are in the report; failures raise
    `vidkernel.Error`. `progress` gets the frames done and expected. With `resume`, more than one
    of `jobs`, or an `executor`, the video is processed in segments.
    """
    settings = Settings.of(chain, options)
    return transcode_file(os.fspath(src), os.fspath(dst), settings, progress, jobs, executor)
