"""Cameras, through FFmpeg's devices."""

import contextlib
import os
import re
import sys
from fractions import Fraction

from ..cancellation import Cancellation
from ..filters.sizes import parse_size
from .origins import Opening, Origin

_PREFIX = "camera:"


def is_a_camera(name: str) -> bool:
    is_a_device = bool(re.fullmatch(r"/dev/(video\d+|v4l/.+)", name))
    return is_a_device or (name.startswith(_PREFIX) and not os.path.exists(name))


class CameraOrigin(Origin):
    """A camera as an input."""

    is_live = True

    def __init__(self, name: str, size: str | None, rate: Fraction | None, timeout: float) -> None:
        self.name, self._timeout = name, timeout
        encoder_options = {
            "video_size": size and "{}x{}".format(*parse_size(size)),
            "framerate": rate,
        }
        self._options = {key: str(value) for key, value in encoder_options.items() if value}

    def opening(self, cleanup: contextlib.ExitStack, cancellation: Cancellation) -> Opening:
        which = self.name.removeprefix(_PREFIX)
        device, name = {
            "darwin": ("avfoundation", f"{which}:none"),
            "win32": ("dshow", f"video={which}"),
        }.get(sys.platform, ("v4l2", f"/dev/video{which}" if which.isdecimal() else which))
        return Opening(name, self._options, device, self._timeout, self._preferred(device))

    def _preferred(self, device: str) -> dict[str, str]:
        if device == "v4l2":  # it takes raw frames first, of which USB carries only a few a second
            return {"input_format": "mjpeg"}
        # AVFoundation asks for 29.97, which few cameras offer.
        return {"framerate": "30"} if device == "avfoundation" else {}
