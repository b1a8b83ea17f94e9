"""Draws docs/images/tonemap.png: a sunset in HLG, shown as if it were SDR, and tone-mapped."""

from pathlib import Path

import av
import numpy as np

from vidkernel import Stage

WIDTH, HEIGHT = 480, 270


def sunset():
    """Scene light in BT.2020, where 0.265 is white."""
    y, x = np.indices((HEIGHT, WIDTH))[..., None] / HEIGHT
    glow = np.exp(-np.hypot(x - 1.15, y - 0.5) * 16)
    sky = (0.7 - y) * np.array([0.07, 0.11, 0.22]) + y * np.array([0.22, 0.11, 0.05])
    light = sky + glow * np.array([1.0, 0.7, 0.3])
    hills = y > 0.62 + 0.05 * np.sin(5 * x) + 0.02 * np.sin(13 * x)
    light = np.where(hills, (y - 0.4) * np.array([0.04, 0.08, 0.02]), light)
    for number, colour in enumerate([*np.eye(3), *(1 - np.eye(3)), np.ones(3)]):
        light[-40:-12, 12 + 36 * number :][:, :28] = 0.24 * colour + 0.02
    return light.clip(0, 1)


def as_hlg(light):
    logarithm = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
    return np.where(light <= 1 / 12, np.sqrt(3 * light), logarithm)


hlg = np.rint(as_hlg(sunset()) * 65535).astype(np.uint16)
chains = ["format=rgb24", "setparams=color_trc=arib-std-b67,tonemap,format=rgb24"]
picture = np.hstack([Stage(chain, "numpy").process(hlg) for chain in chains])
path = Path(__file__).parent.parent / "docs" / "images" / "tonemap.png"
av.VideoFrame.from_ndarray(picture, "rgb24").save(path)
