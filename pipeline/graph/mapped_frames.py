"""Frames as the arrays that a Python function gets, and its results as frames' planes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import UsageError
from ..picture.arrays import arrays_over, dtype_of, is_cuda_tensor, region_of
from ..picture.description import MAX_SIDE, Picture
from ..picture.formats import Plane
from ..picture.memory import Region
from .frame import Frame, copy_planes


class MappedFrames:
    """Frames as arrays, for one call of a Python function. The frames are alike, and nobody else
    has their memory."""

    def __init__(self, frames: Sequence[Frame], is_batch: bool, is_list: bool) -> None:
        self._picture, self._count = frames[0].picture, len(frames)
        self._is_batch, self._is_list = is_batch, is_list
        regions = [frame.wait().regions for frame in frames]
        self._gpu: int | None = regions[0][0].memory.gpu if regions[0][0].on_cuda else None
        stacks = self._stacked(regions)
        self._given = [stack if is_batch else stack[0] for stack in stacks]
        self.arrays = list(self._given) if is_list else self._given[0]

    def unmap(self, returned: object) -> tuple[Picture, list[list[Region]]]:
        """The picture, and each frame's planes."""
        if self._gpu is not None:
            from ..devices.cuda.gpu import open_gpu

            with (gpu := open_gpu(self._gpu)).current():
                gpu.wait(for_all_streams=True)  # the function's own work may still be queued
        returned = self.arrays if returned is None else returned
        members = returned if self._is_list and isinstance(returned, list | tuple) else [returned]
        if len(members) != len(self._given):
            raise UsageError(f"it must return {len(self._given)} planes, not {len(members)}")
        stacks = [self._frames_in(member) for member in members]
        picture = self._picture_of([stack[0] for stack in stacks])
        planes = []
        for arrays in zip(*stacks, strict=True):
            if [_shape(array) for array in arrays] != [_shape(stack[0]) for stack in stacks]:
                raise UsageError("the frames of a batch must be alike")
            pieces = zip(arrays, members, self._given, picture.planes, strict=True)
            planes.append(
                [
                    _kept(array, plane, is_ours=member is given)
                    for array, member, given, plane in pieces
                ]
            )
        return picture, planes

    def _stacked(self, regions: Sequence[Sequence[Region]]) -> list[Any]:
        """An array for each plane, with the frames along its first axis."""
        if self._gpu is None:
            planes = zip(*(arrays_over(own, self._picture) for own in regions), strict=True)
            return [np.stack(arrays) if self._is_batch else arrays for arrays in planes]
        from ..devices.cuda.dlpack import CudaArray, cuda_arrays_over

        like = cuda_arrays_over(regions[0], self._picture)
        stacks = [
            CudaArray.empty(self._gpu, (self._count, *each.shape), each.dtype) for each in like
        ]
        for number, own in enumerate(regions):
            copy_planes(own, [stack[number].region() for stack in stacks], self._picture)
        return stacks

    def _frames_in(self, member: Any) -> list[Any]:
        if not self._is_batch:
            return [_as_array(member)]
        stack = member if isinstance(member, list | tuple) else _as_array(member)
        if getattr(stack, "ndim", 3) < 3 or len(stack) != self._count:
            raise UsageError(
                f"it must return a batch of {self._count} frame(s) along the first axis"
            )
        return [_as_array(stack[number]) for number in range(self._count)]

    def _picture_of(self, arrays: Sequence[Any]) -> Picture:
        form = self._picture.format
        height, width = (*arrays[0].shape, 0, 0)[:2]
        wanted = [
            (dtype_of(form), plane.height, plane.width, plane.channels)
            for plane in form.layout(width, height)
        ]
        if [_shape(array) for array in arrays] != wanted or not (
            min(width, height) > 0 and max(width, height) <= MAX_SIDE
        ):
            given = _spelled(self._picture)
            found = ", ".join(f"{array.dtype} of shape {array.shape}" for array in arrays)
            raise UsageError(
                f"it returned {found}; {form.name} is {given}, or the same at another size"
            )
        return replace(self._picture, width=width, height=height)


def _spelled(picture: Picture) -> str:
    shapes = [
        (plane.height, plane.width, plane.channels)[: 2 + (plane.channels > 1)]
        for plane in picture.planes
    ]
    return ", ".join(f"{dtype_of(picture.format)} of shape {shape}" for shape in shapes)


def _shape(array: Any) -> tuple[object, ...]:
    """With its type, and with an axis for the channels."""
    return (array.dtype, *array.shape, 1) if array.ndim == 2 else (array.dtype, *array.shape)


def _as_array(value: Any) -> Any:
    if is_cuda_tensor(value):
        from ..devices.cuda.dlpack import CudaArray

        return CudaArray.of(value)
    if not hasattr(value, "__array_interface__") and not hasattr(value, "__array__"):
        raise UsageError(f"it must return an array or None, not {type(value).__name__}")
    return np.asarray(value)


def _kept(array: Any, plane: Plane, is_ours: bool) -> Region:
    """A function may use its own array again while the device still reads it, so that is copied."""
    if isinstance(array, np.ndarray):
        return region_of(array if is_ours else np.array(array, order="C"))
    from ..devices.cuda.dlpack import cuda_planes
    from ..devices.cuda.gpu import copy_plane

    region: Region = array.region()
    if is_ours:
        return region
    [copy] = cuda_planes(array.memory.gpu, [plane], row_alignment=1)
    copy_plane(region, copy, plane)
    return copy
