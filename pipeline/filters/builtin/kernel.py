"""Runs a user's kernel with named parameters."""

import os
import re
from dataclasses import dataclass
from importlib import resources

from ...arguments import PATH, TEXT, Kind, check_kind, check_optional
from ...errors import UsageError, unknown
from ...picture.formats import FORMATS
from ...plan.operation import DeviceOperation
from ...plan.planner import Canvas
from ...plan.user_step import Argument, CustomKernel
from ..kernel_source import (
    decode_kernel,
    find_signature,
    for_ffmpeg,
    image_count,
    read_kernel,
    run_per_plane,
)
from ..parameters import AUTOMATIC, Value, pack
from ..registry import BuiltIn
from ..signature import Signature, without_defaults


@dataclass(frozen=True, init=False)
class Kernel(DeviceOperation):
    """A kernel with named parameters, from a file or by the name of a bundled example."""

    kernel: CustomKernel

    def __init__(
        self, file: str | os.PathLike[str], name: str | None = None, /, **parameters: Value
    ) -> None:
        check_kind(PATH, file=file)
        examples = bundled_kernels()
        origin = os.fspath(file)
        if re.fullmatch(r"\w+", origin) and not os.path.isfile(origin):
            if origin not in examples:
                raise unknown("kernel", origin, examples)
            file = examples[origin]
        self._load(read_kernel(file), origin, name, parameters)

    @classmethod
    def from_source(
        cls, source: str | bytes, name: str | None = None, /, **parameters: Value
    ) -> "Kernel":
        """The same from OpenCL C text, or from the bytes of a SPIR-V module."""
        check_kind(Kind("text or bytes", (str, bytes)), source=source)
        kernel = cls.__new__(cls)
        code = decode_kernel(source) if isinstance(source, bytes) else source
        kernel._load(code, "<source>", name, parameters)
        return kernel

    def _load(
        self, code: str | bytes, origin: str, name: str | None, parameters: dict[str, Value]
    ) -> None:
        check_optional(TEXT, name=name)
        if isinstance(code, bytes):
            if name is None or parameters:
                raise UsageError(f"{origin}: SPIR-V needs the kernel's name, and no parameters")
            kernel = for_ffmpeg(code, origin, name, 1)
        else:
            signature = find_signature(code, origin, name)
            try:
                arguments = _bind(signature, parameters)
            except UsageError as error:
                raise UsageError(f"{origin}: kernel {signature.name}: {error}") from None
            kernel = CustomKernel(
                code=without_defaults(code),
                name=signature.name,
                arguments=arguments,
                ffmpeg_contract=False,
                origin=origin,
            )
        object.__setattr__(self, "kernel", kernel)

    @property
    def _sees_colour(self) -> bool:
        images = [arg.name for arg in self.kernel.arguments if arg.type == "image in"]
        return images == ["y", "uv"]

    @property
    def input_count(self) -> int:
        return 1 if self._sees_colour else image_count(self.kernel)

    @property
    def reads_index(self) -> bool:
        return any(argument.name == "index" for argument in self.kernel.arguments)

    def apply(self, canvas: Canvas) -> None:
        if not self._sees_colour:
            run_per_plane(self.kernel, canvas, None)
            return
        before = canvas.picture
        form = before.format if before.format.has_chroma else FORMATS["yuv444p16le"]
        canvas.convert(form.regrouped("Y", "UV", *("A" * before.format.has_alpha)))
        luma, chroma, *_ = canvas.planes()
        size = before.width, before.height
        canvas.run(self.kernel, size, lambda plane: [luma, chroma] if plane < 2 else [])
        canvas.convert(before.format, like=before)


def _bind(signature: Signature, values: dict[str, Value]) -> tuple[Argument, ...]:
    types = signature.types
    if types[:1] != ["image out"] or types.count("image out") > 1 or "image in" not in types:
        raise UsageError(
            "it must take one write_only image2d_t first, and at least one read_only image2d_t"
        )
    arguments = []
    for parameter in signature.parameters:
        name, kind = parameter.name, parameter.type
        if kind.startswith("image "):
            arguments.append(Argument(name, kind))
        elif name in AUTOMATIC:
            if kind.removeprefix("u") != AUTOMATIC[name].removeprefix("u"):
                raise UsageError(f"{name!r} is filled in for you, as {AUTOMATIC[name]}, not {kind}")
            arguments.append(Argument(name, kind))
        elif (value := values.get(name, parameter.default)) is not None:
            arguments.append(Argument(name, kind, pack(parameter, value)))
        else:
            pack(parameter, 0)  # a type that can't be set is the better complaint
            arguments.append(Argument(name, kind, b""))
    settable = [argument.name for argument in arguments if argument.value is not None]
    if strangers := values.keys() - settable:
        raise unknown("parameter", min(strangers), settable)
    if missing := [argument.name for argument in arguments if argument.value == b""]:
        raise UsageError(f"parameter {missing[0]!r} has no default, so it needs a value")
    return tuple(arguments)


def bundled_kernels() -> dict[str, str]:
    """Each one's file, by its name."""
    entries = resources.files("vidkernel.kernels.examples").iterdir()
    return {
        entry.name.removesuffix(".cl"): str(entry)
        for entry in entries
        if entry.name.endswith(".cl")
    }


FILTER = BuiltIn(
    make=Kernel,
    summary="Runs your OpenCL C, or a bundled kernel, with named parameters.",
    example="kernel=sharpen",
    for_ffmpeg=None,
    takes_any_name=True,
)
