"""A kernel's parameters: their types, and their values as the bytes of a kernel argument."""

import math
import os
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from ..errors import UsageError
from ..picture.arrays import Array
from ..plan.bindings import Output
from .signature import Parameter

Numbers: TypeAlias = str | float | Sequence[float] | Array
Value: TypeAlias = Numbers | os.PathLike[str] | Callable[..., Any] | Output

# Parameters with these names are filled in for each launch.
AUTOMATIC = {
    "index": "uint",
    "time": "float",
    "plane": "int",
    "frame_size": "int2",
    "neutral": "float",
}

_CODES = {"int": "i", "uint": "I", "float": "f"}
_TYPE = re.compile(r"(int|uint|float)([234]?)")


def pack(parameter: Parameter, value: object) -> bytes:
    """A vector is a sequence, or text such as `1|2` or `(float2)(1, 2)`. One number fills it."""
    kind = _TYPE.fullmatch(parameter.type)
    if not kind:
        raise UsageError(
            f"parameter {parameter.name!r} is a {parameter.type}; "
            "parameters are int, uint or float, vectors of 2 to 4 of them, or global pointers"
        )
    length = int(kind[2] or 1)
    try:
        if isinstance(value, str):
            words = re.split(r"[|,]", value.removeprefix(f"({parameter.type})").strip("() \n"))
        else:
            words = list(map(str, value if isinstance(value, Iterable) else [value]))
        numbers = [_number(word.strip().lower(), kind[1]) for word in words]
        packed = struct.pack(
            f"{length}{_CODES[kind[1]]}", *(numbers * length if len(numbers) == 1 else numbers)
        )
    except (ValueError, OverflowError, struct.error):
        raise UsageError(
            f"parameter {parameter.name!r} takes {parameter.type} values, not {value!r}"
        ) from None
    return packed.ljust(16, b"\0") if length == 3 else packed  # OpenCL stores three as four


def _number(word: str, kind: str) -> float:
    if word in ("true", "false"):
        return word == "true"
    if kind != "float":
        return int(word.removesuffix("u"), 16 if "0x" in word else 10)
    if not math.isfinite(number := float(word.removesuffix("f"))):
        raise ValueError(word)
    return number
