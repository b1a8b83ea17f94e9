"""HDR's curves, and the primaries of linear light."""

import numpy as np
from numpy.typing import NDArray

from .description import BT709
from .tags import BT2020, PQ

Floats = NDArray[np.float64]

WHITE_NITS = 203  # BT.2408's reference white
DISPLAY_GAMMA = 2.4  # BT.1886
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128  # PQ's
_HLG_A, _HLG_B, _HLG_C = 0.17883277, 0.28466892, 0.55991073
_HLG_NITS, _HLG_GAMMA = 1000, 1.2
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


def hlg_to_nits(signal: Floats, primaries: int) -> Floats:
    """Of rows of colours."""
    scene = np.where(
        signal <= 0.5, signal**2 / 3, (np.exp((signal - _HLG_C) / _HLG_A) + _HLG_B) / 12
    )
    luminance = scene @ to_xyz(primaries)[1]
    nits: Floats = _HLG_NITS * luminance[:, None] ** (_HLG_GAMMA - 1) * scene
    return nits


def to_xyz(primaries: int) -> Floats:
    points = [*_PRIMARIES.get(primaries, _PRIMARIES[BT2020]), _D65]
    *columns, white = (np.array([x / y, 1, (1 - x - y) / y]) for x, y in points)
    matrix = np.stack(columns, axis=1)
    scaled: Floats = matrix * np.linalg.solve(matrix, white)
    return scaled


def to_primaries(primaries: int) -> Floats:
    """From BT.709's."""
    weights: Floats = np.linalg.inv(to_xyz(primaries)) @ to_xyz(BT709)
    return weights


def graphics_in_hdr(rgb: Floats, transfer: int, primaries: int) -> Floats:
    """An SDR colour as HDR codes it, with white at the reference white."""
    nits: Floats = WHITE_NITS * to_primaries(primaries) @ rgb**DISPLAY_GAMMA
    if transfer == PQ:
        return nits_to_pq(nits.clip(0))
    scene = (nits.clip(0) / _HLG_NITS) ** (1 / _HLG_GAMMA)
    bright = _HLG_A * np.log(np.maximum(12 * scene - _HLG_B, 1e-9)) + _HLG_C
    signal: Floats = np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)
    return signal


def signal_as_an_expression(light: str, transfer: int) -> str:
    """The same curve for FFmpeg, of light that is 1 at white."""
    if transfer == PQ:
        power = f"pow({light}*{WHITE_NITS / 10000},{_M1})"
        return f"pow(({_C1}+{_C2}*{power})/(1+{_C3}*{power}),{_M2})"
    scene = f"pow({light}*{WHITE_NITS / _HLG_NITS},{1 / _HLG_GAMMA})"
    return f"if(lte({scene},1/12),sqrt(3*{scene}),{_HLG_A}*log(12*{scene}-{_HLG_B})+{_HLG_C})"
