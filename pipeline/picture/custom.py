"""Operations that run a user's OpenCL kernel. They read and check it when they are made."""

import os
import re
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from ..errors import Error, UsageError, unknown
from .formats import FORMATS, PixelFormat
from .geometry import parse_size
from .operations import Operation
from .parameters import AUTOMATIC, Value, pack
from .planner import Canvas
from .signature import Signature, signatures, without_defaults
from .user_step import Argument, CustomKernel

_MAX_FILE_BYTES = 4 << 20
_BUILT_IN_TYPE = re.compile(r"image \w+|(u?(char|short|int|long)|float|double)\d*|sampler_t|.*\*")
_SPIRV_MAGIC = b"\x03\x02\x23\x07"


@dataclass(frozen=True, init=False)
class ProgramOpenCL(Operation):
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
        if not re.fullmatch(r"[1-8]", str(inputs)):
            raise UsageError(f"program_opencl takes 1 to 8 inputs, not {inputs!r}")
        checked = _for_ffmpeg(_read(source), os.fspath(source), kernel, int(inputs))
        object.__setattr__(self, "kernel", checked)
        object.__setattr__(self, "size", parse_size(size) if size else None)

    @property
    def input_count(self) -> int:
        return _image_count(self.kernel)

    def apply(self, canvas: Canvas) -> None:
        _run_per_plane(self.kernel, canvas, self.size)


@dataclass(frozen=True, init=False)
class Kernel(Operation):
    """A kernel with named parameters, from a file or by the name of a bundled example."""

    kernel: CustomKernel

    def __init__(
        self, file: str | os.PathLike[str], name: str | None = None, /, **parameters: Value
    ) -> None:
        examples = {
            entry.name.removesuffix(".cl"): entry
            for entry in resources.files("vidkernel.kernels.examples").iterdir()
            if entry.name.endswith(".cl")
        }
        origin = os.fspath(file)
        if re.fullmatch(r"\w+", origin) and not os.path.isfile(origin):
            if origin not in examples:
                raise unknown("kernel", origin, examples)
            file = str(examples[origin])
        self._load(_read(file), origin, name, parameters)

    @classmethod
    def from_source(
        cls, source: str | bytes, name: str | None = None, /, **parameters: Value
    ) -> "Kernel":
        """The same from OpenCL C text, or from the bytes of a SPIR-V module."""
        kernel = cls.__new__(cls)
        code = _decode(source) if isinstance(source, bytes) else source
        kernel._load(code, "<source>", name, parameters)
        return kernel

    def _load(
        self, code: str | bytes, origin: str, name: str | None, parameters: dict[str, Value]
    ) -> None:
        if isinstance(code, bytes):
            if name is None or parameters:
                raise UsageError(f"{origin}: SPIR-V needs the kernel's name, and no parameters")
            kernel = _for_ffmpeg(code, origin, name, 1)
        else:
            signature = _find(code, origin, name)
            try:
                arguments = _bind(signature, parameters)
            except UsageError as error:
                raise UsageError(f"{origin}: kernel {signature.name}: {error}") from None
            kernel = CustomKernel(without_defaults(code), signature.name, arguments, False, origin)
        object.__setattr__(self, "kernel", kernel)

    @property
    def _sees_colour(self) -> bool:
        images = [arg.name for arg in self.kernel.arguments if arg.type == "image in"]
        return images == ["y", "uv"]

    @property
    def input_count(self) -> int:
        return 1 if self._sees_colour else _image_count(self.kernel)

    def apply(self, canvas: Canvas) -> None:
        if not self._sees_colour:
            _run_per_plane(self.kernel, canvas, None)
            return
        before = canvas.picture
        form = before.format if before.format.has_chroma else FORMATS["yuv444p16le"]
        canvas.convert(form.regrouped("Y", "UV", *("A" * before.format.has_alpha)))
        luma, chroma, *_ = canvas.planes()
        size = before.width, before.height
        canvas.run(self.kernel, size, lambda plane: [luma, chroma] if plane < 2 else [])
        canvas.convert(before.format, like=before)


def _image_count(kernel: CustomKernel) -> int:
    return sum(argument.type == "image in" for argument in kernel.arguments)


def _run_per_plane(kernel: CustomKernel, canvas: Canvas, size: tuple[int, int] | None) -> None:
    before = canvas.picture
    canvas.convert(_as_images(before.format), like=before)
    inputs = [canvas, *canvas.further_inputs][: _image_count(kernel)]
    for other in inputs[1:]:
        other.convert(canvas.picture.format, like=canvas.picture)
    planes = [each.planes() for each in inputs]
    size = size or (before.width, before.height)
    canvas.run(kernel, size, lambda number: [each[number] for each in planes])
    canvas.convert(before.format, like=before)


def _as_images(form: PixelFormat) -> PixelFormat:
    """Packed RGB in the order that kernels expect it in: x is red."""
    if form.is_rgb and len(form.planes) == 1 and form.can_compute:
        return form.regrouped("RGB" + re.sub("[RGB]", "", form.components))
    return form


def _read(file: str | os.PathLike[str]) -> str | bytes:
    try:
        with Path(file).open("rb") as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Error(f"can't read the kernel {os.fspath(file)}: {error.strerror}") from None
    if len(content) > _MAX_FILE_BYTES:
        raise Error(
            f"the kernel {os.fspath(file)} is over the limit of {_MAX_FILE_BYTES >> 20} MiB"
        )
    return _decode(content)


def _decode(content: bytes) -> str | bytes:
    if content.startswith(_SPIRV_MAGIC):
        return content
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _find(source: str, origin: str, name: str | None) -> Signature:
    found = {signature.name: signature for signature in reversed(signatures(source))}
    if not found:
        raise UsageError(f"{origin} has no 'kernel void NAME(...) {{' in UTF-8 text")
    if name is None and len(found) > 1:
        raise UsageError(f"{origin} has several kernels; name one of {', '.join(found)}")
    if name is not None and name not in found:
        raise UsageError(f"{origin}: {unknown('kernel', name, found)}")
    return found[name or next(iter(found))]


def _for_ffmpeg(code: str | bytes, origin: str, name: str, inputs: int) -> CustomKernel:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UsageError(f"{name!r} is not a kernel's name")
    arguments = (
        Argument("dst", "image out"),
        Argument("index", "uint"),
        *(Argument(f"src{number}", "image in") for number in range(inputs)),
    )
    # Only the compiler can see into SPIR-V, or into a signature that the preprocessor decides.
    count = sum(each.name == name for each in signatures(code)) if isinstance(code, str) else 0
    if isinstance(code, str) and (count == 1 or not (count or "#define" in code)):
        types = ["uint" if kind == "int" else kind for kind in _find(code, origin, name).types]
        is_plain = all(_BUILT_IN_TYPE.fullmatch(kind) for kind in types)
        if is_plain and types != [argument.type for argument in arguments]:
            sources = ", read_only image2d_t src" * inputs
            raise UsageError(
                f"{origin}: with inputs={inputs}, kernel {name} must take "
                f"(write_only image2d_t dst, unsigned int index{sources})"
            )
    return CustomKernel(code, name, arguments, True, origin)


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
    for name in values.keys() - settable:
        raise unknown("parameter", name, settable)
    if missing := [argument.name for argument in arguments if argument.value == b""]:
        raise UsageError(f"parameter {missing[0]!r} has no default, so it needs a value")
    return tuple(arguments)
