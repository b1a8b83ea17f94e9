"""Launches for users' kernels: on buffers behind image_on_buffer.h, or on real images."""

import itertools
import re
import struct

import pyopencl as cl

from ...errors import Error
from ...filters.signature import blank, code_only, signatures
from ...picture.formats import ceil_div
from ...plan.bindings import ArrayValue, Varying
from ...plan.steps import PlaneArgument, Table, ints
from ...plan.user_step import Custom, CustomKernel
from .launches import (
    GROUP,
    Argument,
    FrameValue,
    Launch,
    Target,
    TexelImage,
)
from .runtime import BuildError, defines

# The compiler sees this name in place of the file's, which could otherwise end the string.
_FILE = "vk_user_source"
_ENTRY = "vk_entry"
_SAMPLER = re.compile(r"\b(?:(?:(?:__)?constant|const|static)\s+)*sampler_t\b(?:\s+const\b)?")
_SEES_GROUPS = re.compile(r"get_(local|group|num_groups|sub_group)|barrier|work_group")
_WRITE_ONLY = re.compile(
    r"\b(?:(?:__)?write_only\s+(?:const\s+)?image2d_t|image2d_t\s+(?:__)?write_only)\b"
)
_SIZE_MACROS = defines(
    {
        "VK_SIDE(width, height, axis)": "((size_t)((axis) == 0 ? (width) : (axis) == 1 ? "
        "(height) : 1))",
        "vk_global_size(axis)": "VK_SIDE(vk_size.x, vk_size.y, axis)",
    }
)

_CONSTANT_VALUE = re.compile(r"\b(?:static\s+)?(?:__)?constant\b(?=[^*;()]*=)")


def launches(step: Custom, target: Target) -> tuple[list[Launch], str | None]:
    """The launches, and the reason if buffers were wanted and real images had to be used."""
    kernel, device = step.kernel, target.runtime.device
    if target.images:
        return on_images(step, target), None
    if isinstance(kernel.code, bytes):
        reason = "SPIR-V can't be compiled anew"
    else:
        launch = on_buffers(step, target)
        try:
            target.runtime.argument_count(launch.code, launch.name)
        except BuildError as error:
            if not device.has_images:
                raise _compile_error(kernel, error) from None
            reason = _messages(kernel, error)[0]
        else:
            return [launch], None
    return on_images(step, target), f"{kernel.origin} runs on real images, not buffers: {reason}"


def on_buffers(step: Custom, target: Target) -> Launch:
    code = str(step.kernel.code)
    planes = [step.target, *step.sources]
    values = {f"VK_{name}": value for name, value in _levels(step).items()}
    values["VK_SAMPLE"] = "uchar" if step.format.sample_bytes == 1 else "ushort"
    declarations, expressions = [], []
    for place, number in enumerate(planes):
        name = f"vk_plane{place}"
        declarations.append(f"__global uchar *restrict {name}, long4 {name}_layout")
        plane = target.planes[number]
        expressions.append(
            f"({'vk_image' if place else 'vk_target'}){{VK_ROW({name}, 0), {name}_layout.s1, "
            f"VK_SIZE(VK_ROW_BYTES({name}) / {plane.pixel_bytes}u), VK_SIZE(VK_ROWS({name})), "
            f"{plane.channels}}}"
        )
    source = (
        target.source("image_on_buffer.h", values)
        + "#undef kernel\n#undef __kernel\n#define kernel VK_INLINE\n#define __kernel VK_INLINE\n"
        + _with_target_type(_user_source(step, _as_plain_functions(code), target))
        + "#undef __kernel\n"
        + _entry(step, declarations, expressions)
    )
    return _launch(step, target, source, _ENTRY, list(map(PlaneArgument, planes)))


def on_images(step: Custom, target: Target) -> list[Launch]:
    kernel, runtime = step.kernel, target.runtime
    if not runtime.device.has_images:
        raise Error(f"{kernel.origin} needs images, and {runtime.device.name} has none")
    images = [_texel_image(number, target) for number in (step.target, *step.sources)]
    code, name = kernel.code, kernel.name
    if isinstance(code, bytes):
        if not runtime.device.takes_spirv:
            raise Error(f"{kernel.origin} is SPIR-V, which {runtime.device.name} doesn't accept")
    else:
        code = _user_source(step, code, target)
        if not kernel.ffmpeg_contract:
            names = [f"vk_image{place}" for place in range(len(images))]
            declarations = [f"__write_only image2d_t {names[0]}"]
            declarations += [f"__read_only image2d_t {source}" for source in names[1:]]
            code, name = code + _entry(step, declarations, names), _ENTRY
    try:
        argument_count = runtime.argument_count(code, name)
    except BuildError as error:
        raise _compile_error(kernel, error) from None
    except cl.Error:
        raise Error(f"{kernel.origin} has no kernel named {kernel.name!r}") from None
    if argument_count != len(kernel.arguments):
        raise Error(
            f"{kernel.origin}: kernel {kernel.name} takes {argument_count} arguments, "
            f"and FFmpeg's contract passes {len(kernel.arguments)}"
        )

    def convert(name: str, image: TexelImage, *arguments: Argument) -> Launch:
        plane = target.planes[image.number]
        values = _levels(step) | {"SAMPLE_BYTES": plane.sample_bytes, "CHANNELS": plane.channels}
        items = ceil_div(plane.width, 16), plane.height
        return Launch(target.source("texels.cl", values), name, list(arguments), items)

    return [
        *(convert("to_texels", image, image, PlaneArgument(image.number)) for image in images[1:]),
        _launch(step, target, code, name, list(images)),
        convert("from_texels", images[0], PlaneArgument(step.target), images[0]),
    ]


def _texel_image(number: int, target: Target) -> TexelImage:
    plane, device = target.planes[number], target.runtime.device
    if plane.width > device.handle.image2d_max_width or (
        plane.height > device.handle.image2d_max_height
    ):
        raise Error(f"{plane.width}x{plane.height} is too large for an image on {device.name}")
    kind = f"UNORM_INT{8 * plane.sample_bytes}"
    for order in ("R", "RG", "RGBA"):
        if len(order) >= plane.channels and (order, kind) in target.runtime.image_formats:
            return TexelImage(number, (order, kind))
    raise Error(f"{device.name} has no {kind} images")


def _levels(step: Custom) -> dict[str, int | str]:
    form = step.format
    if not step.kernel.ffmpeg_contract:
        return {"SHIFT": form.shift, "ONE": form.peak, "PEAK": form.peak}
    # FFmpeg hands over the storage as it is: a 10-bit white reads as 1023/65535.
    return {"SHIFT": 0, "ONE": 256**form.sample_bytes - 1, "PEAK": form.peak << form.shift}


def _launch(
    step: Custom, target: Target, code: str | bytes, name: str, images: list[Argument]
) -> Launch:
    automatic: dict[str, Argument] = {
        "index": FrameValue("index", step.frame_size),
        "time": FrameValue("time", step.frame_size),
        "plane": ints(step.number),
        "frame_size": ints(*step.frame_size),
        "neutral": struct.pack("f", (step.format.peak + 1) / 2 / step.format.peak),
    }
    for parameter, binding in step.kernel.bindings:
        if isinstance(binding, Varying):
            automatic[parameter] = FrameValue(binding, step.frame_size)
        else:
            automatic[parameter] = (
                Table(binding.content) if isinstance(binding, ArrayValue) else binding
            )
    arguments = [
        images.pop(0)
        if argument.type.startswith("image ")
        else argument.value or automatic[argument.name]
        for argument in step.kernel.arguments
    ]
    plane = target.planes[step.target]
    group = GROUP if name == _ENTRY and _rounds_up(step) else None
    return Launch(code, name, arguments, (plane.width, plane.height), group)


def _rounds_up(step: Custom) -> bool:
    """FFmpeg leaves the group size to the runtime. 8x8 is up to twice as fast on PoCL, so its
    kernels get that too, unless they could tell."""
    kernel = step.kernel
    return not (kernel.ffmpeg_contract and _SEES_GROUPS.search(str(kernel.code)))


def _user_source(step: Custom, code: str, target: Target) -> str:
    """Its author shouldn't see that the launch was rounded up."""
    plane, prefix = target.planes[step.target], ""
    if "get_global_size" in (code := _with_own_size(code, step.kernel.name)):
        # Elsewhere the size has to be a constant, so each size is a build of its own.
        prefix = "#undef get_global_size\n" + defines(
            {"get_global_size(axis)": f"VK_SIDE({plane.width}, {plane.height}, axis)"}
        )
    return f'{_SIZE_MACROS}{prefix}#line 1 "{_FILE}"\n{code}\n\n#line 1 "vidkernel"\n'


def _with_own_size(source: str, name: str) -> str:
    """Inside the kernel, `get_global_size` becomes the destination's size."""
    found = [each for each in signatures(source) if each.name == name]
    if len(found) != 1 or found[0].types[:1] != ["image out"]:
        return source
    start, code = found[0].body_start, code_only(source)
    depths = itertools.accumulate((mark == "{") - (mark == "}") for mark in code[start:])
    end = next((place for place, depth in enumerate(depths, start) if depth < 0), start)
    body, count = re.subn(r"\bget_global_size\b", "vk_global_size", source[start:end])
    opening = f"const int2 vk_size = get_image_dim({found[0].parameters[0].name});" if count else ""
    return source[:start] + opening + body + source[end:]


def _with_target_type(source: str) -> str:
    """So that reading the destination, or writing a source, doesn't compile."""
    return _WRITE_ONLY.sub(lambda found: "vk_target" + blank(found[0])[len("vk_target") :], source)


def _entry(step: Custom, declarations: list[str], images: list[str]) -> str:
    """The kernel that is launched: it checks the bounds and calls the user's."""
    inside = " && ".join(
        f"(uint)get_global_id({axis}) < (uint)get_image_{side}(({images[0]}))"
        for axis, side in enumerate(["width", "height"])
    )
    parameters, passed = [], []
    for place, argument in enumerate(step.kernel.arguments):
        is_image = argument.type.startswith("image ")
        parameters.append(declarations.pop(0) if is_image else f"{argument.type} vk_value{place}")
        passed.append(images.pop(0) if is_image else f"vk_value{place}")
    return (
        f"__kernel void {_ENTRY}({', '.join(parameters)})\n"
        f"{{ if ({inside}) "
        f"{step.kernel.name}({', '.join(passed)}); }}\n"
    )


def _as_plain_functions(source: str) -> str:
    """Samplers become integers, and kernels become functions. Outside functions an integer must
    be declared `constant`, and inside a function that is no kernel nothing may be."""

    def depth(code: str, position: int) -> int:
        before = code[:position]
        return sum(map(before.count, "({")) - sum(map(before.count, ")}"))

    for pattern, outside, inside in [
        (_SAMPLER, "constant sampler_t", "sampler_t"),
        (_CONSTANT_VALUE, "constant", "const"),
    ]:
        code = code_only(source)
        for found in reversed(list(pattern.finditer(code))):
            text = (inside if depth(code, found.start()) else outside) + "\n" * found[0].count("\n")
            source = source[: found.start()] + text + source[found.end() :]
    return source


def _messages(kernel: CustomKernel, error: BuildError) -> list[str]:
    # NVIDIA's compiler ignores #line, and counts from the top of all that it was given.
    before = str(error.code).partition(f'"{_FILE}"')[0].count("\n") + 1
    log = re.sub(r"<kernel>:(\d+)", lambda at: f"{_FILE}:{int(at[1]) - before}", str(error))
    lines = [line.strip() for line in log.splitlines()]
    errors = [line for line in lines if re.search(r"\berror\b", line, re.IGNORECASE)]
    own = [line for line in errors if _FILE in line]
    return [
        re.sub(r" ?<Spelling=[^>]*>", "", line).replace(_FILE, kernel.origin)
        for line in own or errors or lines
    ]


def _compile_error(kernel: CustomKernel, error: BuildError) -> Error:
    """Each line of the source that is at fault is shown once, under its first message."""
    unshown = dict(enumerate(str(kernel.code).split("\n"), 1))
    lines = [f"{kernel.origin} doesn't compile:"]
    for message in list(dict.fromkeys(_messages(kernel, error)))[:10]:
        lines.append(message)
        place = re.search(rf"{re.escape(kernel.origin)}:(\d+)", message)
        if place and (line := unshown.pop(int(place[1]), None)):
            lines.append(f"  {place[1]} | {line.strip().expandtabs()[:200]}")
    return Error("\n  ".join(lines))
