"""From HDR to SDR, as a function of one colour. Light is linear, and 1 is SDR's white."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..picture.description import BT709
from ..picture.tags import BT2020, PQ
from ..plan.colour_map import ColourMap, Grid
from ..plan.taps import Floats

WHITE_NITS = 203  # BT.2408's reference white
_SIZE = 65
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128  # PQ's
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_HLG_NITS, _HLG_GAMMA = 1000, 1.2
_DISPLAY_GAMMA = 2.4  # BT.1886
_MOBIUS_KNEE = 0.3
_GAMUT_KNEE = 0.9  # of the way from grey to the gamut's edge; colours up to there stay as they are

_D65 = (0.3127, 0.3290)
# Red's, green's and blue's (x, y), by H.273 code.
_PRIMARIES = {
    BT709: ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06)),
    BT2020: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}


def pq_to_nits(signal: Floats) -> Floats:
    root = signal ** (1 / _M2)
    nits: Floats = 10000 * (np.maximum(root - _C1, 0) / (_C2 - _C3 * root)) ** (1 / _M1)
    return nits


def nits_to_pq(nits: Floats | float) -> Floats:
    power = (np.asarray(nits) / 10000) ** _M1
    signal: Floats = ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2
    return signal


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
        to_bt709 = np.linalg.inv(_to_xyz(BT709)) @ _to_xyz(self.primaries)
        light = _inside_the_gamut(self._nits(colours) / WHITE_NITS @ to_bt709.T)
        # One gain for all three channels holds the hue.
        brightest = np.maximum(_across(np.maximum, light), 1e-12)
        curve = CURVES["clip" if self._is_clipped else self.curve]
        gain = np.minimum(curve(brightest, self.peak_nits / WHITE_NITS), 1) / brightest
        signal: Floats = np.maximum(light * gain, 0) ** (1 / _DISPLAY_GAMMA)
        return signal

    def _nits(self, colours: Floats) -> Floats:
        signal = colours.clip(0, 1)
        if self.transfer == PQ:
            return pq_to_nits(signal)
        scene = np.where(
            signal <= 0.5, signal**2 / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
        )
        luminance = scene @ _to_xyz(self.primaries)[1]
        nits: Floats = _HLG_NITS * luminance[:, None] ** (_HLG_GAMMA - 1) * scene
        return nits


def _inside_the_gamut(light: Floats) -> Floats:
    """Moves a colour towards the grey of its luminance, more and more near the edge and past it."""
    grey = np.maximum(light @ _to_xyz(BT709)[1], 1e-12)[:, None]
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


def _to_xyz(primaries: int) -> Floats:
    points = [*_PRIMARIES.get(primaries, _PRIMARIES[BT2020]), _D65]
    *columns, white = (np.array([x / y, 1, (1 - x - y) / y]) for x, y in points)
    matrix = np.stack(columns, axis=1)
    scaled: Floats = matrix * np.linalg.solve(matrix, white)
    return scaled
