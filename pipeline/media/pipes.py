"""Pipes as inputs and outputs."""

import io
import os
import stat

PIPE = "-"
_WINDOWS_PIPE_FOLDERS = ("\\\\.\\pipe\\", "\\\\?\\pipe\\")


def is_pipe(name: str) -> bool:
    # Windows opens a pipe to look at it, which would use up its one connection.
    if name == PIPE or os.path.normcase(name).startswith(_WINDOWS_PIPE_FOLDERS):
        return True
    try:
        return stat.S_ISFIFO(os.stat(name).st_mode)
    except (OSError, ValueError):
        return False


class FileOrPipe(io.FileIO):
    """Windows lets a seek on a pipe succeed without moving, so FFmpeg must be told not to try."""

    def seekable(self) -> bool:
        return not stat.S_ISFIFO(os.fstat(self.fileno()).st_mode) and super().seekable()
