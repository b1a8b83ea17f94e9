"""People hide faces with the bundled kernels, so a region that hides nothing must not pass
unseen."""

import struct

from ..picture.description import Picture
from ..plan.bindings import Varying
from ..plan.steps import Moment
from ..plan.user_step import CustomKernel

_HIDE_A_REGION = ("blur", "pixelate")


def region_warnings(kernel: CustomKernel, picture: Picture) -> list[str]:
    """A region that moves may well leave the picture, so only a steady one is judged."""
    values = {
        each.name: each.value for each in kernel.arguments if each.value and each.type == "int"
    }
    for name, binding in kernel.bindings:
        if isinstance(binding, Varying) and binding.is_steady:
            values[name] = binding.at(Moment(), (picture.width, picture.height))
    if kernel.origin not in _HIDE_A_REGION or not values.keys() >= set("xywh"):
        return []
    x, y, width, height = (struct.unpack_from("i", values[name])[0] for name in "xywh")
    if max(x, 0) < min(x + width, picture.width) and max(y, 0) < min(y + height, picture.height):
        return []
    return [
        f"{kernel.origin} hides nothing: its region of {width}x{height} at ({x}, {y}) "
        f"is outside the {picture.width}x{picture.height} picture"
    ]
