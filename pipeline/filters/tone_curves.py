"""From HDR to SDR, as a function of one colour. Light is linear, and 1 is SDR's white."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..picture.description import BT709
from ..picture.light import DISPLAY_GAMMA, WHITE_NITS, hlg_to_nits, nits_to_pq, pq_to_nits, to_xyz
from ..picture.tags import PQ
from ..plan.colour_map import ColourMap, Grid
from ..plan.taps import Floats

_SIZE = 65
_MOBIUS_KNEE = 0.3
_GAMUT_KNEE = 0.9  # of the way from grey to the gamut's edge; colours up to there stay as they are


def _bt2390(light: Floats, peak: float) -> Floats:
    """The standard's spline, which works on PQ's values."""
    black, white, top = nits_to_pq(np.array([0, 1, peak]) * WHITE_NITS)
    value = ((nits_to_pq(light * WHITE_NITS) - black) / (top - black)).clip(0, 1)
    most = (white - black) / (top - black)
    knee = max(1.5 * most - 0.5, 0)
    t = (value - knee) / (1 - knee)
    spline = (
        (2 * t**3 - 3 * t**2 + 1) * knee
        + (t**3 - 2 * t**2 + t) * (1 - knee)
        + (3 * t**2 - 2 * t**3) * most
    )
    return pq_to_nits(np.where(value < knee, value, spline) * (top - black) + black) / WHITE_NITS


def _hable(light: Floats, peak: float) -> Floats:
    def filmic(x: Floats) -> Floats:
        return (x * (0.15 * x + 0.05) + 0.004) / (x * (0.15 * x + 0.5) + 0.06) - 0.02 / 0.3

    return filmic(light) / filmic(np.array(peak))


def _mobius(light: Floats, peak: float) -> Floats:
    """Straight up to the knee, then the ratio of two lines that reaches white at the peak."""
    knee = _MOBIUS_KNEE
    above = np.maximum(light - knee, 0)
    bend = 1 / (1 - knee) - 1 / (peak - knee)
    return np.minimum(light, knee) + above / (1 + bend * above)


CURVES: dict[str, Callable[[Floats, float], Floats]] = {
    "bt2390": _bt2390,
    "hable": _hable,
    "mobius": _mobius,
    "clip": lambda light, _: light,
}


@dataclass(frozen=True)
class ToneMap(ColourMap):
    """Maps HDR colours to SDR."""

    curve: str
    transfer: int
    primaries: int
    peak_nits: float

    @property
    def grid(self) -> Grid:
        """The curve has a corner where it reaches white, so a node goes there."""
        nits = WHITE_NITS if self._is_clipped else self.peak_nits
        signals = np.linspace(0, 1, 4097)
        corner = float(np.interp(nits, self._nits(np.stack([signals] * 3, axis=1))[:, 0], signals))
        cells = max(math.floor(corner * (_SIZE - 1)), 1)
        return Grid(_SIZE, high=(corner * (_SIZE - 1) / cells,) * 3)

    @property
    def _is_clipped(self) -> bool:
        return self.curve == "clip" or (self.peak_nits <= WHITE_NITS and self.curve != "hable")

    def mapped(self, colours: Floats) -> Floats:
        to_bt709 = np.linalg.inv(to_xyz(BT709)) @ to_xyz(self.primaries)
        light = _inside_the_gamut(self._nits(colours) / WHITE_NITS @ to_bt709.T)
        # One gain for all three channels holds the hue.
        brightest = np.maximum(_across(np.maximum, light), 1e-12)
        curve = CURVES["clip" if self._is_clipped else self.curve]
        gain = np.minimum(curve(brightest, self.peak_nits / WHITE_NITS), 1) / brightest
        signal: Floats = np.maximum(light * gain, 0) ** (1 / DISPLAY_GAMMA)
        return signal

    def _nits(self, colours: Floats) -> Floats:
        signal = colours.clip(0, 1)
        return pq_to_nits(signal) if self.transfer == PQ else hlg_to_nits(signal, self.primaries)


def _inside_the_gamut(light: Floats) -> Floats:
    """Moves a colour towards the grey of its luminance, more and more near the edge and past it."""
    grey = np.maximum(light @ to_xyz(BT709)[1], 1e-12)[:, None]
    distance = np.maximum(1 - _across(np.minimum, light) / grey, 1e-12)  # 1 is the edge
    excess = np.maximum(distance - _GAMUT_KNEE, 0) / (1 - _GAMUT_KNEE)
    softened = np.minimum(distance, _GAMUT_KNEE) + (1 - _GAMUT_KNEE) * excess / np.sqrt(
        1 + excess**2
    )
    result: Floats = grey + (light - grey) * (softened / distance)
    return result


def _across(pick: np.ufunc, light: Floats) -> Floats:
    """Many times as fast as reducing along so short an axis."""
    picked: Floats = pick(pick(light[:, :1], light[:, 1:2]), light[:, 2:])
    return picked
