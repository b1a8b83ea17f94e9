"""Runs a kernel that was written for FFmpeg's filter of this name."""

import os
import re
from dataclasses import dataclass

from ...arguments import PATH, TEXT, check_kind, check_optional
from ...errors import UsageError
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ...plan.user_step import CustomKernel
from ..kernel_source import (
    as_images,
    for_ffmpeg,
    image_count,
    included_by,
    planes_alike,
    read_kernel,
)
from ..registry import BuiltIn
from ..sizes import parse_size


@dataclass(frozen=True, init=False)
class ProgramOpenCL(DeviceOperation):
    """A kernel written for FFmpeg's filter of this name, from a file of OpenCL C or SPIR-V."""

    kernel: CustomKernel
    size: tuple[int, int] | None

    def __init__(
        self,
        source: str | os.PathLike[str],
        kernel: str,
        inputs: int | str = 1,
        size: str | None = None,
    ) -> None:
        check_kind(PATH, source=source)
        check_kind(TEXT, kernel=kernel)
        check_optional(TEXT, size=size)
        if not re.fullmatch(r"[1-8]", str(inputs)):
            raise UsageError(f"program_opencl takes 1 to 8 inputs, not {inputs!r}")
        checked = for_ffmpeg(read_kernel(source), os.fspath(source), kernel, int(inputs))
        object.__setattr__(self, "kernel", checked)
        object.__setattr__(self, "size", parse_size(size) if size else None)

    def imported_code(self) -> list[str]:
        return included_by(str(self.kernel.code))

    @property
    def may_read_other_files(self) -> bool:
        return self.kernel.has_includes

    @property
    def is_built_in(self) -> bool:
        return False

    @property
    def input_count(self) -> int:
        return image_count(self.kernel)

    @property
    def name(self) -> str:
        return "program_opencl"

    @property
    def reads_index(self) -> bool:
        return True

    def apply(self, canvas: Canvas) -> None:
        before = canvas.picture
        canvas.convert(as_images(before.format), like=before)
        planes = planes_alike([canvas, *canvas.further_inputs][: self.input_count])
        size = self.size or (before.width, before.height)
        canvas.run(self.kernel, size, lambda number: [each[number] for each in planes])
        canvas.convert(before.format, like=before)


FILTER = BuiltIn(
    make=ProgramOpenCL,
    summary="Runs a kernel that was written for FFmpeg's filter of this name.",
    for_ffmpeg=None,
)
