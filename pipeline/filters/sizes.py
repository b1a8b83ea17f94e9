"""Sizes and positions as crop, pad and scale take them."""

import contextlib
import math
import re

from ..errors import UsageError
from ..picture.description import Picture, check_size
from .expressions import NoValueError, evaluate

_VARIABLES = "iw in_w ih in_h ow out_w oh out_h x y a sar dar hsub vsub"
_NAMED_SIZES = {
    "qvga": "320x240",
    "vga": "640x480",
    "svga": "800x600",
    "xga": "1024x768",
    "cif": "352x288",
    "pal": "720x576",
    "ntsc": "720x480",
    "hd480": "852x480",
    "hd720": "1280x720",
    "hd1080": "1920x1080",
    "2k": "2048x1080",
    "4k": "4096x2160",
    "uhd2160": "3840x2160",
    "uhd4320": "7680x4320",
}


def parse_size(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})x(\d{1,9})", _NAMED_SIZES.get(text, text))
    if not found:
        raise UsageError(f"a size is written WIDTHxHEIGHT, not {text!r}")
    check_size(int(found[1]), int(found[2]))
    return int(found[1]), int(found[2])


class Scope:
    """The variables of one filter's expressions."""

    def __init__(self, picture: Picture) -> None:
        shape = picture.width / picture.height
        across, down = picture.format.subsampling
        self._values: dict[str, float] = {
            "iw": picture.width,
            "in_w": picture.width,
            "ih": picture.height,
            "in_h": picture.height,
            "a": shape,
            "sar": float(picture.aspect),
            "dar": shape * picture.aspect,
            "hsub": across,
            "vsub": down,
        }

    def solve(self, **pair: int | str) -> list[float]:
        """Works out two expressions, either of which may use the other."""
        for name in pair:
            self._set(name, math.nan)
        for name in [*pair, *pair]:
            self._set(name, evaluate(pair[name], self._values))
        for name, expression in pair.items():
            if not math.isfinite(self._values[name]):
                raise UsageError(f"can't work out {expression!r}")
        return [self._values[name] for name in pair]

    def _set(self, name: str, value: float) -> None:
        self._values[name] = self._values[{"ow": "out_w", "oh": "out_h"}.get(name, name)] = value


def check_fixed(*expressions: int | str) -> None:
    """Refuses what can't be worked out from the picture alone, such as the time."""
    unknowns = dict.fromkeys(_VARIABLES.split(), math.nan)
    for expression in expressions:
        with contextlib.suppress(NoValueError):  # said later; FFmpeg would make a size up
            evaluate(expression, unknowns)


def nearest(value: float) -> int:
    return math.floor(round(value, 9) + 0.5)


def is_on(flag: int | str) -> bool:
    if str(flag).lower() not in ("0", "1", "false", "true"):
        raise UsageError(f"expected 0 or 1, not {flag!r}")
    return str(flag).lower() in ("1", "true")
