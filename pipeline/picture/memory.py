"""Where a plane's bytes are, and a pool that reuses a frame's worth of them."""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .formats import Plane, Rows, ceil_div

Bytes: TypeAlias = NDArray[np.uint8]

ALIGNMENT = 128  # what encoders' vector code and OpenCL's zero-copy buffers ask for


class CudaMemory(NamedTuple):
    """An address on a GPU, and the object that keeps it allocated."""

    address: int
    gpu: int
    owner: object  # which keeps it valid


class Region(NamedTuple):
    """Where one plane's rows are. `memory` is a flat array of bytes, an OpenCL buffer, or
    `CudaMemory`.

    In a tile, the bytes between the rows are someone else's. A device may not wrap those: OpenCL
    leaves buffers that overlap undefined, and some runtimes write all of a buffer back.
    """

    memory: Any
    offset: int  # of the first row
    pitch: int
    is_tile: bool = False
    stride: int = 0  # to the same plane of the next frame, in a stack of frames

    @classmethod
    def of(cls, rows: Rows) -> "Region":
        height, row_bytes = rows.shape
        pitch = rows.strides[0] if height > 1 else row_bytes
        reach = abs(pitch) * (height - 1)
        flat = as_strided(rows[-1 if pitch < 0 else 0], (reach + row_bytes,), (1,))
        return cls(flat, reach if pitch < 0 else 0, pitch, is_tile=abs(pitch) > row_bytes)

    @property
    def on_host(self) -> bool:
        return isinstance(self.memory, np.ndarray)

    @property
    def on_cuda(self) -> bool:
        return isinstance(self.memory, CudaMemory)

    def of_frame(self, number: int) -> "Region":
        """Of a stack."""
        return Region(self.memory, self.offset + number * self.stride, self.pitch)

    def rows(self, plane: Plane) -> Rows:
        shape = plane.height, plane.row_bytes
        return np.ndarray(shape, np.uint8, self.memory, self.offset, (self.pitch, 1))


def aligned_bytes(size: int) -> Bytes:
    block = np.empty(size + ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % ALIGNMENT :][:size]


def from_aligned_address(span: Bytes) -> tuple[Bytes, int]:
    """The span with the bytes before it, back to an aligned address, and their number. They lie in
    the same page, so they can be read. The caller keeps the span alive."""
    address = span.ctypes.data
    lead = address % ALIGNMENT
    memory = (ctypes.c_uint8 * (lead + span.size)).from_address(address - lead)
    return np.frombuffer(memoryview(memory), np.uint8), lead


def lay_out(planes: Sequence[Plane], alignment: int) -> tuple[list[tuple[int, int]], int]:
    """Each plane's offset and pitch when they follow one another, and the total size."""
    places, size = [], 0
    for plane in planes:
        pitch = ceil_div(plane.row_bytes, alignment) * alignment
        places.append((size, pitch))
        size += ceil_div(pitch * plane.height, ALIGNMENT) * ALIGNMENT
    return places, size


class FramePool:
    """Hands out memory that comes back by itself when its last user lets go, be that a NumPy
    view, a frame or an encoder. Reuse spares the page faults of a fresh allocation."""

    def __init__(
        self,
        planes: Sequence[Plane],
        allocate: Callable[[int], Bytes],
        capacity: int,
        row_alignment: int = 32,
    ) -> None:
        self._places, self._size = lay_out(planes, row_alignment)
        self._size += ALIGNMENT  # encoders may read a little past the last row
        self._allocate = allocate
        self._unmade = capacity
        self._free: deque[Bytes] = deque()

    def take(self) -> list[Region]:
        if not self._free and self._unmade:
            self._unmade -= 1
            self._free.append(self._allocate(self._size))
        if self._free:
            block = self._free.pop()
            # Through a memoryview, so that views of the lease keep the lease alive, not the block.
            lease = np.frombuffer(block.data, np.uint8)
            weakref.finalize(lease, self._free.append, block).atexit = False
        else:
            lease = aligned_bytes(self._size)  # the caller keeps many frames; don't pin them all
        return [Region(lease, offset, pitch) for offset, pitch in self._places]
