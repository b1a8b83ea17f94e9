"""Sample values as colours: ranges, matrices and colour names."""

import re
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from ..errors import Error, unknown
from .description import BT601, Picture
from .light import graphics_in_hdr

YCGCO = 8
# No matrix leads from these to RGB.
_NOT_LINEAR = {
    10: "BT.2020 with constant luminance",
    11: "Y'D'zD'x",
    12: "a matrix derived from its primaries",
    13: "constant luminance derived from its primaries",
    14: "ICtCp",
    15: "Dolby's IPT",
    16: "YCgCo-Re",
    17: "YCgCo-Ro",
}
# Red's and blue's share of luma by H.273 code.
_LUMA_SHARES = {
    1: (0.2126, 0.0722),
    4: (0.30, 0.11),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
}


def rgb_to_yuv(matrix: int) -> NDArray[np.float64]:
    if matrix in _NOT_LINEAR:
        raise Error(
            f"the picture's colours are in {_NOT_LINEAR[matrix]}, which can't be converted; if "
            "that tag is wrong, correct it with setparams=colorspace=bt709 or the like"
        )
    if matrix == YCGCO:
        return np.array([[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]])
    red, blue = _LUMA_SHARES.get(matrix, (0.299, 0.114))
    luma = np.array([red, 1 - red - blue, blue])
    only_red, _, only_blue = np.eye(3)
    return np.array([luma, (only_blue - luma) / (2 - 2 * blue), (only_red - luma) / (2 - 2 * red)])


def levels(picture: Picture, component: str) -> tuple[int, int]:
    """The sample value that stands for zero, and how many values further stands for one."""
    depth, peak = picture.format.depth, picture.format.peak
    unit = 1 << (depth - 8)
    if component in "UV":
        span = 219 if picture.matrix == YCGCO else 224
        return 128 * unit, peak if picture.full_range else span * unit
    if component == "Y" and not picture.full_range:
        return 16 * unit, 219 * unit
    return 0, peak


def sample_values(colour: str, picture: Picture) -> dict[str, int]:
    """A colour as each component stores it, rounded as FFmpeg's drawing code rounds."""
    *rgb, alpha = parse(colour)
    if picture.is_hdr and any(rgb):
        return _in_hdr(
            graphics_in_hdr(np.array(rgb), picture.transfer, picture.primaries), alpha, picture
        )
    is_grey = len(set(rgb)) == 1  # which is the same in every matrix
    y, u, v = rgb_to_yuv(BT601 if is_grey else picture.matrix_in_use) @ rgb
    if picture.full_range:
        yuv = [y, u + 0.5, v + 0.5]
    else:
        yuv = [(y * 219 + 16) / 255, (u * 224 + 128) / 255, (v * 224 + 128) / 255]
    form = picture.format
    values = zip("RGBYUVAX", [*rgb, *yuv, alpha, 0], strict=True)
    peak = (1 << form.depth + form.shift) - 1
    return {name: int(round(value * peak, 6) + 0.5) for name, value in values}


def _in_hdr(rgb: NDArray[np.float64], alpha: float, picture: Picture) -> dict[str, int]:
    yuv = rgb_to_yuv(picture.matrix_in_use) @ rgb
    values = {}
    for name, value in zip("RGBYUVAX", [*rgb, *yuv, alpha, 0], strict=True):
        zero, span = levels(picture, name)
        values[name] = min(round(zero + span * value), picture.format.peak) << picture.format.shift
    return values


def parse(colour: str) -> list[float]:
    """Its red, green, blue and opacity, from 0 to 1."""
    name, _, opacity = str(colour).lower().partition("@")
    table = resources.files(__package__).joinpath("colours.txt").read_text("utf-8")
    named = dict(entry.split("=") for entry in table.split())
    digits = re.fullmatch(r"(?:#|0x)?([0-9a-f]{6}(?:[0-9a-f]{2})?)", named.get(name, name))
    if not digits or not re.fullmatch(r"|0?\.\d+|[01](\.0*)?|0x[0-9a-f]{2}", opacity):
        raise unknown("colour", colour, named)
    rgba = [*bytes.fromhex(digits[1]), 255][:4]
    if opacity:
        rgba[3] = int(opacity, 16) if opacity.startswith("0x") else int(255 * float(opacity))
    return [value / 255 for value in rgba]
