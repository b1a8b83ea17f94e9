"""NumPy arrays as pictures: one HxW or HxWxC array, or a sequence of planes."""

from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from ..errors import UsageError
from .description import Picture
from .formats import FORMATS, PixelFormat, Plane, pixel_format
from .memory import Region

Array: TypeAlias = NDArray[Any]

DLPACK_CUDA = 2  # a kind of device
_PACKED = {
    "uint8": ("gray", "ya8", "rgb24", "rgba"),
    "uint16": ("gray16le", "ya16le", "rgb48le", "rgba64le"),
    "float32": ("grayf32le", "rgbf32le", "rgbaf32le"),
}
_PLANAR = {
    "uint8": ("nv12", "nv16", "nv24", "yuv420p", "yuv422p", "yuv444p", "yuva420p", "yuva444p"),
    "uint16": ("p016le", "p216le", "p416le", "yuv420p16le", "yuv422p16le", "yuv444p16le"),
}


def plain_picture(width: int, height: int, format_name: str) -> Picture:
    form = pixel_format(format_name)
    return Picture(width=width, height=height, format=form, full_range=form.is_full_range)


def planes_in(frame: object) -> Sequence[Array]:
    arrays = frame if isinstance(frame, list | tuple) else [frame]
    if not arrays or not all(isinstance(a, np.ndarray) and a.ndim in (2, 3) for a in arrays):
        raise UsageError("a frame is an av.VideoFrame, an HxW or HxWxC array, or a list of planes")
    return cast(Sequence[Array], arrays)


def picture_of_arrays(arrays: Sequence[Array], format_name: str | None) -> Picture:
    height, width = arrays[0].shape[:2]
    guesses = (_PACKED if len(arrays) == 1 else _PLANAR).get(arrays[0].dtype.name, ())
    for form in [pixel_format(format_name)] if format_name else map(FORMATS.__getitem__, guesses):
        planes = form.layout(width, height)
        if len(planes) == len(arrays) and all(
            array.dtype == dtype_of(form) and array.shape in _shapes(plane)
            for array, plane in zip(arrays, planes, strict=True)
        ):
            return plain_picture(width, height, form.name)
    given = ", ".join(f"{array.dtype} {array.shape}" for array in arrays)
    raise UsageError(f"these arrays are not {format_name or 'a known pixel format'}: {given}")


def region_of(array: Array) -> Region:
    """The array's own memory if its rows are contiguous, else a copy's."""
    if not (array[0].flags.c_contiguous and abs(array.strides[0]) >= array[0].nbytes):
        array = np.ascontiguousarray(array)
    return Region.of(array.reshape(len(array), -1).view(np.uint8))


def arrays_over(regions: Sequence[Region], picture: Picture) -> tuple[Array, ...]:
    """HxW for a plane of one channel, else HxWxC."""
    dtype, arrays = dtype_of(picture.format), []
    for (memory, offset, pitch, *_), plane in zip(regions, picture.planes, strict=True):
        axes = 2 if plane.channels == 1 else 3
        shape = plane.height, plane.width, plane.channels
        strides = pitch, plane.pixel_bytes, plane.sample_bytes
        arrays.append(np.ndarray(shape[:axes], dtype, memory, offset, strides[:axes]))
    return tuple(arrays)


def dtype_of(form: PixelFormat) -> np.dtype[Any]:
    return np.dtype(np.float32 if "f32" in form.name else f"u{form.sample_bytes}")


def _shapes(plane: Plane) -> list[tuple[int, ...]]:
    return [
        (plane.height, plane.width, plane.channels),
        (plane.height, plane.width * plane.channels),
    ]


def is_cuda_tensor(value: object) -> bool:
    where = getattr(value, "__dlpack_device__", None)
    return where is not None and where()[0] == DLPACK_CUDA
