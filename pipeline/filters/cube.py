"""Reads `.cube` tables, in Adobe's dialect and in Resolve's."""

import array
import contextlib
import hashlib
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..errors import Error
from ..plan.colour_map import ColourMap, Grid
from ..plan.lookup import tetrahedral
from ..plan.taps import Floats

MOST_NODES = {"LUT_1D_SIZE": 65536, "LUT_3D_SIZE": 129}
_MOST_BYTES = 128 << 20
_NUMBER_COUNTS = {
    **dict.fromkeys(MOST_NODES, 1),
    **dict.fromkeys(("LUT_1D_INPUT_RANGE", "LUT_3D_INPUT_RANGE"), 2),
    **dict.fromkeys(("DOMAIN_MIN", "DOMAIN_MAX"), 3),
    **dict.fromkeys(("LUT_IN_VIDEO_RANGE", "LUT_OUT_VIDEO_RANGE"), 0),
}
_VIDEO_BLACK, _VIDEO_SPAN = 64 / 1023, 876 / 1023


@dataclass(frozen=True, kw_only=True)
class Cube(ColourMap):
    """A table of colours from a `.cube` file. Two are equal if their numbers are, however the files
    spell them."""

    digest: str
    cube_grid: Grid = field(repr=False)
    curve_grid: Grid | None = field(repr=False)
    nodes: Floats = field(repr=False, compare=False)
    curve: Floats = field(repr=False, compare=False)

    @property
    def grid(self) -> Grid:
        return self.cube_grid

    @property
    def shaper_grid(self) -> Grid | None:
        return self.curve_grid

    def shaped(self, colours: Floats) -> Floats:
        if self.curve_grid is None:
            return colours
        shares, places = self.curve_grid.share_of(colours), np.linspace(0, 1, len(self.curve))
        return np.stack(
            [np.interp(shares[:, axis], places, self.curve[:, axis]) for axis in range(3)], axis=1
        )

    def mapped(self, colours: Floats) -> Floats:
        size = self.cube_grid.size
        places = self.cube_grid.share_of(colours) * (size - 1)
        cells = np.minimum(places.astype(np.int64), size - 2)
        return tetrahedral(self.nodes, size, cells, places - cells, 1.0)


class _LineError(Exception):
    """A fault in a `.cube` file. Its arguments are the line's number, and what is wrong there."""


def read_cube(name: str) -> Cube:
    try:
        if os.path.getsize(name) > _MOST_BYTES:
            raise Error(f"{name} is over the limit of {_MOST_BYTES >> 20} MiB for a table")
        with open(name, encoding="utf-8-sig", errors="replace") as file:
            return _parse(file)
    except OSError as error:
        raise Error(f"can't read the table {name}: {error.strerror}") from None
    except _LineError as error:
        raise Error(f"{name}, line {error.args[0]}: {error.args[1]}") from None


def _parse(lines: Iterable[str]) -> Cube:
    settings: dict[str, list[float]] = {}
    values, expected, number = array.array("d"), 0, 1
    for number, line in enumerate(lines, 1):
        words = line.partition("#")[0].split()
        if not words or words[0].upper().startswith("TITLE"):
            continue
        if words[0].upper() in _NUMBER_COUNTS:
            settings[words[0].upper()] = _setting(words, number)
            _check_ranges(settings, number, is_complete=False)
            curve_rows, side = _sizes(settings)
            expected = curve_rows + side**3
        elif len(values) < 3 * expected:
            values.extend(_numbers(words, 3, number))
        else:
            _numbers(words, 3, number)
            raise _LineError(
                number,
                f"the table should have only {expected} rows"
                if expected
                else "LUT_3D_SIZE or LUT_1D_SIZE must come first",
            )
    if not expected or len(values) < 3 * expected:
        problem = f"the table ends after {len(values) // 3} of its {expected} rows"
        raise _LineError(number, problem if expected else "there is no LUT_3D_SIZE or LUT_1D_SIZE")
    _check_ranges(settings, number, is_complete=True)
    return _cube(settings, np.array(values).reshape(-1, 3))


def _numbers(words: list[str], count: int, number: int) -> list[float]:
    with contextlib.suppress(ValueError):
        values = list(map(float, words))
        if len(values) == count and math.isfinite(sum(values)):
            return values
    raise _LineError(number, f"expected {count} number(s), and found {' '.join(words)[:60]!r}")


def _setting(words: list[str], number: int) -> list[float]:
    keyword = words[0].upper()
    values = _numbers(words[1:], _NUMBER_COUNTS[keyword], number)
    if keyword in MOST_NODES and not (
        values[0].is_integer() and 2 <= values[0] <= MOST_NODES[keyword]
    ):
        raise _LineError(
            number,
            f"{keyword} must be from 2 to the limit of {MOST_NODES[keyword]}, not {words[1]}",
        )
    return values


def _check_ranges(settings: dict[str, list[float]], number: int, is_complete: bool) -> None:
    is_half_given = ("DOMAIN_MIN" in settings) != ("DOMAIN_MAX" in settings)
    for kind in ("1D", "3D") if is_complete or not is_half_given else ():
        low, high = _range(settings, kind)
        if np.any(np.greater_equal(low, high)):
            raise _LineError(number, "the range of inputs must end above its start")


def _sizes(settings: dict[str, list[float]]) -> tuple[int, int]:
    return int(settings.get("LUT_1D_SIZE", [0])[0]), int(settings.get("LUT_3D_SIZE", [0])[0])


def _range(settings: dict[str, list[float]], kind: str) -> tuple[list[float], list[float]]:
    if stated := settings.get(f"LUT_{kind}_INPUT_RANGE"):
        return stated[:1] * 3, stated[1:] * 3
    if kind == "3D" and "LUT_1D_SIZE" in settings:  # a domain is the first table's
        return [0.0] * 3, [1.0] * 3
    return settings.get("DOMAIN_MIN", [0.0] * 3), settings.get("DOMAIN_MAX", [1.0] * 3)


def _cube(settings: dict[str, list[float]], rows: Floats) -> Cube:
    curve_rows, side = _sizes(settings)

    def grid(size: int, kind: str, is_first: bool) -> Grid:
        ends = np.array(_range(settings, kind))
        if is_first and "LUT_IN_VIDEO_RANGE" in settings:
            ends = (ends - _VIDEO_BLACK) / _VIDEO_SPAN
        return Grid(size, *map(tuple, ends.tolist()))

    curve, nodes = rows[:curve_rows], rows[curve_rows:]
    curve_grid = grid(curve_rows, "1D", is_first=True) if curve_rows else None
    cube_grid = grid(side, "3D", is_first=not curve_rows) if side else Grid(2)
    nodes = nodes if side else cube_grid.nodes(2)  # which changes nothing
    if "LUT_OUT_VIDEO_RANGE" in settings:
        nodes = (nodes - _VIDEO_BLACK) / _VIDEO_SPAN
    digest = hashlib.sha256(
        repr((curve_grid, cube_grid)).encode() + curve.tobytes() + nodes.tobytes()
    )
    return Cube(
        digest=digest.hexdigest(),
        cube_grid=cube_grid,
        curve_grid=curve_grid,
        nodes=nodes,
        curve=curve,
    )
