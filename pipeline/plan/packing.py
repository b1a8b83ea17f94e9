"""Plans the way from any picture to the RGB that a model or a Python function takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..picture.description import Picture
from ..picture.formats import FORMATS, PixelFormat
from .operation import DeviceOperation
from .pack import Pack, Scaling, Sum
from .planner import Canvas
from .recolouring import (
    check_plain_colours,
    in_fixed_point,
    tags_in,
    weights_of,
    with_matrices_in_use,
)


def pack_rgb(
    canvas: Canvas, form: PixelFormat, scalings: Sequence[Scaling] = (), depth: int = 0
) -> None:
    """Chroma that is still subsampled is repeated. With a scaling for each of the format's planes,
    those hold floats, which are made from samples of `depth` bits."""
    canvas.need_samples()
    given = canvas.picture
    check_plain_colours(given)
    canvas.note_matrix(given)
    result = replace(tags_in(given, form), format=form)
    before, after = with_matrices_in_use(
        given, replace(result, format=replace(form, depth=depth or form.depth)), result
    )
    pairs = [plane for plane in given.format.planes if plane in ("UV", "VU")]
    names = "RGB" if given.format.is_rgb else "YUV" if given.format.has_chroma else "YYY"
    groups = ["Y", *pairs] if pairs else list(names)
    sources = tuple(canvas.settle(group) for group in groups)
    targets = [canvas.steps.new_plane(plane) for plane in result.planes]
    for number, (components, target) in enumerate(zip(form.planes, targets, strict=True)):
        step = Pack(
            target=target,
            sources=sources,
            sums=tuple(sum_for(before, after, name, "".join(groups)) for name in components),
            repeats=given.format.subsampling,
            source_shift=given.format.shift,
            source_peak=given.format.peak,
            peak=after.format.peak,
            scaling=scalings[number] if scalings else None,
        )
        canvas.steps.steps.append(step)
    canvas.replace_with(result, targets)


def sum_for(before: Picture, after: Picture, name: str, order: str) -> Sum:
    weights, bias = weights_of(before, after, name)
    return Sum(*in_fixed_point([weights.pop(source, 0) for source in order], bias))


@dataclass(frozen=True, kw_only=True)
class AsTensor(DeviceOperation):
    """Converts to a model's layout and type. RGB that is what `format=rgb24` gives. Floats keep all
    the depth that the picture has."""

    dtype: str
    is_planar: bool
    mean: tuple[float, ...]
    std: tuple[float, ...]
    order: str = "RGB"

    @property
    def name(self) -> str:
        return "rgb"

    @property
    def format(self) -> PixelFormat:
        planes = tuple(self.order) if self.is_planar else (self.order,)
        return PixelFormat(
            f"{self.dtype} {self.order}", planes, depth=8 * np.dtype(self.dtype).itemsize
        )

    def apply(self, canvas: Canvas) -> None:
        canvas.need_samples()
        is_float = self.dtype != "uint8"
        depth = 16 if is_float and canvas.picture.format.depth > 8 else 8
        if canvas.is_being_graded or canvas.picture.wants_dither:  # which has its own way there
            canvas.convert(FORMATS["gbrp" if depth == 8 else "gbrp16le"])
        canvas.fill_in_chroma()
        places = [[self.order.index(name) for name in plane] for plane in self.format.planes]
        scalings = [
            Scaling(
                self.dtype, tuple(self.mean[at] for at in own), tuple(self.std[at] for at in own)
            )
            for own in places
        ]
        pack_rgb(canvas, self.format, scalings if is_float else (), depth)
