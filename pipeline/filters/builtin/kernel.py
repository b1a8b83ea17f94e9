"""Runs a user's kernel with named parameters."""

import os
import re
from dataclasses import dataclass, replace
from functools import partial
from importlib import resources

from ...arguments import PATH, TEXT, Kind, check_kind, check_optional
from ...errors import UsageError, unknown
from ...picture.formats import FORMATS
from ...plan.bindings import Binding, Output, Varying
from ...plan.operation import LAST_OUTPUT, DeviceOperation
from ...plan.planner import Canvas
from ...plan.steps import ints
from ...plan.user_step import Argument, CustomKernel
from ..kernel_source import (
    as_images,
    check_no_barrier,
    decode_kernel,
    find_signature,
    for_ffmpeg,
    included_by,
    planes_alike,
    read_kernel,
)
from ..kernel_values import bind, is_pointer
from ..parameters import AUTOMATIC, Value, pack
from ..regions import region_warnings
from ..registry import BuiltIn
from ..signature import Parameter, Signature, without_defaults

_COLOUR = ["y", "uv"]
_AXIS = "vk_axis"
_FURTHEST = 8  # frames
_NEIGHBOURS = {
    "previous": -1,
    "next": 1,
    "last_output": LAST_OUTPUT,
    **{f"previous{distance}": -distance for distance in range(1, _FURTHEST + 1)},
    **{f"next{distance}": distance for distance in range(1, _FURTHEST + 1)},
}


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
            check_no_barrier(code, origin, signature.name)
            try:
                arguments, bindings = _bind(signature, parameters)
            except UsageError as error:
                raise UsageError(f"{origin}: kernel {signature.name}: {error}") from None
            kernel = CustomKernel(
                code=without_defaults(code),
                name=signature.name,
                arguments=arguments,
                ffmpeg_contract=False,
                origin=origin,
                bindings=bindings,
            )
        object.__setattr__(self, "kernel", kernel)

    @property
    def fingerprint(self) -> str:
        bindings = [f"{name}={binding.fingerprint}" for name, binding in self.kernel.bindings]
        return " ".join([repr(self), *bindings, *self._neighbours])

    def imported_code(self) -> list[str]:
        return included_by(str(self.kernel.code))

    @property
    def may_read_other_files(self) -> bool:
        return self.calls_python or self.kernel.has_includes

    @property
    def is_built_in(self) -> bool:
        return False

    @property
    def input_count(self) -> int:
        return 1 if self._inputs == _COLOUR else len(self._inputs)

    @property
    def neighbours(self) -> tuple[int, ...]:
        return tuple(self._neighbours.values())

    @property
    def reads_index(self) -> bool:
        is_declared = any(argument.name == "index" for argument in self.kernel.arguments)
        return is_declared or any(
            isinstance(each, Varying) and each.reads_index for _, each in self.kernel.bindings
        )

    @property
    def is_timed(self) -> bool:
        return bool(self.kernel.bindings)

    @property
    def calls_python(self) -> bool:
        return any(
            isinstance(each, Output) or (isinstance(each, Varying) and each.calls_python)
            for _, each in self.kernel.bindings
        )

    @property
    def why_sequential(self) -> str | None:
        if LAST_OUTPUT in self.neighbours:
            return f"{self.kernel.origin} reads its own last output"
        has_outputs = any(isinstance(each, Output) for _, each in self.kernel.bindings)
        return f"{self.kernel.origin} reports on every frame in order" if has_outputs else None

    def apply(self, canvas: Canvas) -> None:
        before, sees_colour = canvas.picture, self._inputs == _COLOUR
        if sees_colour:
            form = before.format if before.format.has_chroma else FORMATS["yuv444p16le"]
            canvas.convert(form.regrouped("Y", "UV", *("A" * before.format.has_alpha)))
        else:
            canvas.convert(as_images(before.format), like=before)
        canvas.steps.warnings += region_warnings(self.kernel, before)
        names = [*self._inputs[: self.input_count], *self._neighbours]
        passes = _passes(self.kernel)
        canvas.steps.revisions += ["floats between passes"] * (len(passes) > 1)
        for kernel in passes:
            planes = dict(
                zip(
                    names, planes_alike([canvas, *canvas.further_inputs][: len(names)]), strict=True
                )
            )
            canvas.run(
                kernel,
                (before.width, before.height),
                partial(self._planes_read, planes),
                kernel is not passes[-1],
            )
        canvas.convert(before.format, like=before)

    @property
    def _sources(self) -> list[str]:
        return [argument.name for argument in self.kernel.arguments if argument.type == "image in"]

    @property
    def _neighbours(self) -> dict[str, int]:
        found = {name: _NEIGHBOURS[name] for name in self._sources if name in _NEIGHBOURS}
        return found if len(found) < len(self._sources) else {}

    @property
    def _inputs(self) -> list[str]:
        return [name for name in self._sources if name not in self._neighbours]

    def _planes_read(self, planes: dict[str, list[int]], number: int) -> list[int]:
        """For one plane of the result. With none, that passes through."""
        if self._inputs != _COLOUR:
            return [planes[name][number] for name in self._sources]
        if number > 1:
            return []
        return [
            planes["y"][_COLOUR.index(name)] if name in _COLOUR else planes[name][number]
            for name in self._sources
        ]


def _passes(kernel: CustomKernel) -> list[CustomKernel]:
    """A kernel that declares an axis runs across, and then down on that result."""
    if not any(argument.name == _AXIS for argument in kernel.arguments):
        return [kernel]
    return [
        replace(
            kernel,
            arguments=tuple(
                each._replace(value=ints(axis)) if each.name == _AXIS else each
                for each in kernel.arguments
            ),
        )
        for axis in (0, 1)
    ]


def _bind(
    signature: Signature, values: dict[str, Value]
) -> tuple[tuple[Argument, ...], tuple[tuple[str, Binding], ...]]:
    types = signature.types
    if types[:1] != ["image out"] or types.count("image out") > 1 or "image in" not in types:
        raise UsageError(
            "it must take one write_only image2d_t first, and at least one read_only image2d_t"
        )
    settable = [each for each in signature.parameters if not _is_filled_in(each)]
    bound: dict[str, bytes | Binding] = {}
    for parameter in settable:
        if (value := values.get(parameter.name, parameter.default)) is not None:
            bound[parameter.name] = bind(parameter, value)
        elif not is_pointer(parameter):
            pack(parameter, 0)  # a type that can't be set is the better complaint
    names = [parameter.name for parameter in settable]
    if unknown_names := values.keys() - names:
        raise unknown("parameter", min(unknown_names), names)
    if missing := [name for name in names if name not in bound]:
        raise UsageError(f"parameter {missing[0]!r} has no default, so it needs a value")
    fixed = {name: value for name, value in bound.items() if isinstance(value, bytes)}
    arguments = tuple(
        Argument(each.name, each.type, fixed.get(each.name)) for each in signature.parameters
    )
    return arguments, tuple(
        (name, value) for name, value in bound.items() if not isinstance(value, bytes)
    )


def _is_filled_in(parameter: Parameter) -> bool:
    name, kind = parameter.name, parameter.type
    if kind.startswith("image "):
        return True
    wanted = "int" if name == _AXIS else AUTOMATIC.get(name)
    if wanted and kind.removeprefix("u") != wanted.removeprefix("u"):
        raise UsageError(f"{name!r} is filled in for you, as {wanted}, not {kind}")
    return wanted is not None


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
