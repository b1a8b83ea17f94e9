"""Applies a table of colours."""

from dataclasses import dataclass

from ...errors import UsageError
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ..cube import Cube, read_cube
from ..registry import BuiltIn

_OTHER_FORMATS = (".3dl", ".csp", ".dat", ".m3d")


@dataclass(frozen=True)
class Lut3d(DeviceOperation):
    """Applies a `.cube` table."""

    cube: Cube

    def apply(self, canvas: Canvas) -> None:
        canvas.grade(self.cube)


def _from_text(file: str, interp: str = "tetrahedral") -> Lut3d:
    if interp not in ("tetrahedral", "2") or file.lower().endswith(_OTHER_FORMATS):
        raise UsageError("lut3d takes a .cube file, and interpolates tetrahedrally")
    return Lut3d(read_cube(file))


FILTER = BuiltIn(make=_from_text, summary="Applies a `.cube` table of colours.")
