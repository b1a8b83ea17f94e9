"""A kernel's arguments that are more than a few fixed bytes."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from ..errors import UsageError
from ..picture.memory import Bytes
from .callbacks import Callback
from .steps import Moment

MOST_ARRAY_BYTES = 256 << 20


@dataclass(frozen=True)
class ArrayValue:
    """An array that a kernel reads."""

    content: bytes = field(repr=False)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


class Varying(ABC):
    """A value that is worked out for each frame."""

    fingerprint: str
    reads_index: bool
    is_steady = False  # it depends on the picture's size alone
    calls_python = False

    @abstractmethod
    def at(self, moment: Moment, frame_size: tuple[int, int]) -> bytes: ...


class Output:
    """A buffer that a kernel writes results into. It is zeroed for each frame, and then given to
    `callback` as a new array, with `index` and `time` if the callback declares them."""

    fingerprint = "output"

    def __init__(
        self, shape: int | tuple[int, ...], dtype: DTypeLike, callback: Callable[..., object]
    ) -> None:
        self._shape = shape if isinstance(shape, tuple) else (shape,)
        try:
            self.dtype: np.dtype[Any] = np.dtype(dtype)
        except TypeError:
            raise UsageError(f"{dtype!r} is no NumPy dtype") from None
        if self.dtype.hasobject or not all(
            isinstance(side, Integral) and side > 0 for side in self._shape
        ):
            raise UsageError(f"an output holds one number or more, not {shape!r} of {self.dtype}")
        self.nbytes = math.prod(self._shape) * self.dtype.itemsize
        if self.nbytes > MOST_ARRAY_BYTES:
            raise UsageError(f"an output may have {MOST_ARRAY_BYTES >> 20} MiB at most")
        self._callback = Callback(callback, takes_a_value=True)

    def _deliver(self, content: Bytes, moment: Moment) -> None:
        if not moment.is_probe:
            self._callback(
                moment.number, moment.time, content.view(self.dtype).reshape(self._shape)
            )


Binding: TypeAlias = ArrayValue | Varying | Output
