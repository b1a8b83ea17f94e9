"""What a user gives for a kernel's parameter: fixed numbers, an array, an output, or a value that
changes from frame to frame."""

import math
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Error, UsageError
from ..picture.arrays import Array
from ..plan.bindings import MOST_ARRAY_BYTES, ArrayValue, Binding, Output, Varying
from ..plan.callbacks import Callback
from ..plan.steps import Moment
from .expressions import evaluate
from .function_fingerprint import fingerprint_of
from .parameters import Value, pack
from .signature import Parameter

_POINTER = re.compile(r"(?=.*\b(?:global|constant)\b)([\w ]+) \*(?: restrict)?")
_DTYPES = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "half": "float16",
    "float": "float32",
    "double": "float64",
}
_IS_AN_EXPRESSION = re.compile(r"\b(t|n|iw|ih|PI)\b|[*/^]|\w\(|[\d)]\s*[-+]")


def bind(parameter: Parameter, value: Value) -> bytes | Binding:
    if pointer := _POINTER.fullmatch(parameter.type):
        return _pointed_at(parameter, pointer[1], value)
    pack(parameter, 0)  # a type that can't be set is the better complaint
    if callable(value):
        return _Function(parameter, value)
    try:
        return pack(parameter, value)
    except UsageError:
        if not (isinstance(value, str) and _IS_AN_EXPRESSION.search(value)):
            raise
    try:
        return _Expression(parameter, value)
    except UsageError as error:
        raise UsageError(
            f"parameter {parameter.name!r} takes {parameter.type} values or an expression: {error}"
        ) from None


def is_pointer(parameter: Parameter) -> bool:
    return bool(_POINTER.fullmatch(parameter.type))


class _Expression(Varying):
    """A kernel parameter that is given as an expression, such as `t/2`."""

    def __init__(self, parameter: Parameter, text: str) -> None:
        self._parameter, self.fingerprint = parameter, text
        self.reads_index = bool(re.search(r"\bn\b", text))
        self.is_steady = not re.search(r"\b[nt]\b", text)
        pack(parameter, [0] * len(self._values(dict.fromkeys(("t", "n", "iw", "ih"), math.nan))))

    def at(self, moment: Moment, frame_size: tuple[int, int]) -> bytes:
        variables = {
            "t": moment.time,
            "n": moment.number,
            "iw": frame_size[0],
            "ih": frame_size[1],
        }
        return _packed(self._parameter, lambda: self._values(variables), moment)

    def _values(self, variables: dict[str, float]) -> list[float]:
        return [evaluate(part, variables) for part in self.fingerprint.split("|")]


class _Function(Varying):
    """A kernel parameter that a Python function gives."""

    calls_python = True

    def __init__(self, parameter: Parameter, function: Callable[..., Any]) -> None:
        self._parameter, self._callback = parameter, Callback(function, takes_a_value=False)
        self.fingerprint, self.reads_index = fingerprint_of(function), self._callback.reads_index

    def at(self, moment: Moment, frame_size: tuple[int, int]) -> bytes:
        value = self._callback(moment.number, moment.time)
        return _packed(self._parameter, lambda: value, moment)


def _packed(parameter: Parameter, value_of: Callable[[], Any], moment: Moment) -> bytes:
    """A whole number is cut off towards zero, as in C."""
    try:
        value = value_of()
        if (
            "int" in parameter.type
            and np.asarray(value).dtype.kind == "f"
            and np.isfinite(value).all()
        ):
            value = [int(each) for each in np.ravel(value)]
        return pack(parameter, value)
    except UsageError as error:
        raise UsageError(f"on frame {moment.number}: {error}") from None


def _pointed_at(parameter: Parameter, element: str, value: Value) -> Binding:
    if isinstance(value, str | os.PathLike):
        value = _load(os.fspath(value))
    words = [word for word in element.split() if word not in ("global", "constant", "volatile")]
    wanted = _DTYPES.get(
        re.sub(r"^atomic_|\d+$", "", " ".join(words).replace("unsigned ", "u"))
    )  # a struct has none
    if isinstance(value, list | tuple) and wanted:
        try:
            value = np.array(value, wanted)
        except (TypeError, ValueError, OverflowError) as error:
            raise UsageError(
                f"parameter {parameter.name!r} takes {wanted} values: {error}"
            ) from None
    if not isinstance(value, np.ndarray | Output):
        raise UsageError(
            f"parameter {parameter.name!r} is a pointer, and takes an array, a .npy file or an "
            "Output"
        )
    given = "uint8" if value.dtype == np.bool_ else value.dtype.name
    if wanted not in (None, given) or value.dtype.hasobject:
        raise UsageError(
            f"parameter {parameter.name!r} points to {wanted}, and is given {given}; nothing is "
            "converted"
        )
    if not 0 < value.nbytes <= MOST_ARRAY_BYTES:
        raise UsageError(
            f"the array for {parameter.name!r} must have 1 byte to {MOST_ARRAY_BYTES >> 20} MiB"
        )
    return (
        value
        if isinstance(value, Output)
        else ArrayValue(value.astype(value.dtype.newbyteorder("=")).tobytes())
    )


def _load(file: str) -> Array:
    try:
        array: Array = np.lib.format.open_memmap(
            file, "r"
        )  # which reads nothing yet, and never unpickles
    except OSError as error:
        raise Error(f"can't read the array {file}: {error.strerror}") from None
    except (ValueError, SyntaxError) as error:
        raise Error(f"{file} is no .npy file of numbers ({error})") from None
    return array
