"""Which matrix and range a conversion goes from and to, and each component's share in it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ..errors import Error
from ..picture.colour import levels, rgb_to_yuv
from ..picture.description import BT601, UNSPECIFIED, Picture
from ..picture.extras import NEEDS_DOLBY_VISION
from ..picture.formats import PixelFormat
from .mix import MIX_BITS


def tags_in(picture: Picture, form: PixelFormat) -> Picture:
    """The range and matrix that a picture gets in another format."""
    given = picture.format
    if form.is_rgb:
        earlier = picture.matrix_in_use if given.has_chroma else picture.matrix_before_rgb
        return replace(
            picture, full_range=True, matrix=0, matrix_is_assumed=False, matrix_before_rgb=earlier
        )
    if given.is_rgb:
        matrix = (picture.matrix_before_rgb or BT601) if form.has_chroma else UNSPECIFIED
        return replace(
            picture,
            format=form,
            full_range=form.is_full_range,
            matrix=matrix,
            matrix_before_rgb=None,
        )
    expands = form.is_full_range and given.has_chroma
    return replace(picture, full_range=picture.full_range or expands)


def with_matrices_in_use(before: Picture, after: Picture, like: Picture) -> tuple[Picture, Picture]:
    """Both with the matrix that the arithmetic needs. Grey has always been BT.601's luma."""
    if before.matrix == after.matrix and before.format.is_rgb == after.format.is_rgb:
        return before, after
    if before.format.has_chroma:
        before = replace(before, matrix=before.matrix_in_use)
    if after.format.has_chroma:
        after = replace(after, matrix=like.matrix_in_use)
    return before, after


def recolours(before: Picture, after: Picture) -> bool:
    if before.format.is_rgb or after.format.is_rgb:
        return before.format.is_rgb != after.format.is_rgb
    if before.matrix == after.matrix:
        return False
    return not np.array_equal(rgb_to_yuv(before.matrix), rgb_to_yuv(after.matrix))


def _terms(before: Picture, after: Picture, component: str) -> dict[str, float]:
    """The share that each component of `before` has in one component of `after`."""
    present = before.format.components
    if component in "AX" or not recolours(before, after):
        return {component: 1} if component in present else {}
    old, new = ("RGB" if picture.format.is_rgb else "YUV" for picture in (before, after))
    to_rgb = np.eye(3) if old == "RGB" else np.linalg.inv(rgb_to_yuv(before.matrix))
    from_rgb = np.eye(3) if new == "RGB" else rgb_to_yuv(after.matrix)
    shares = zip(old, (from_rgb @ to_rgb)[new.index(component)], strict=True)
    return {name: float(share) for name, share in shares if name in present and abs(share) > 1e-9}


def check_plain_colours(picture: Picture) -> None:
    if picture.extras.needs_dolby_vision:
        raise Error(NEEDS_DOLBY_VISION)


def weights_of(before: Picture, after: Picture, name: str) -> tuple[dict[str, float], float]:
    """One of `after`'s samples as a sum of `before`'s: the weights by component, and the bias."""
    zero, span = levels(after, name)
    terms = _terms(before, after, name)
    if name in "AX" and not terms:
        return {}, span
    weights = {source: share * span / levels(before, source)[1] for source, share in terms.items()}
    return weights, zero - sum(
        weight * levels(before, source)[0] for source, weight in weights.items()
    )


def in_fixed_point(weights: Iterable[float], bias: float) -> tuple[tuple[int, ...], int]:
    """The bias also does the rounding."""
    one = 1 << MIX_BITS
    return tuple(round(weight * one) for weight in weights), round((bias + 0.5) * one)
