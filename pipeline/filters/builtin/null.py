"""Does nothing."""

from ...plan.operation import DeviceOperation, Orient
from ..registry import BuiltIn


def nothing() -> DeviceOperation:
    return Orient()


FILTER = BuiltIn(make=nothing, summary="Leaves the picture as it is.", example="null")
