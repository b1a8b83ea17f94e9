"""Compares what two pictures say of themselves."""

from dataclasses import replace
from fractions import Fraction

from ..picture.description import UNSPECIFIED, Picture
from ..picture.tags import HLG, PQ, tag_name
from ..plan.recolouring import recolours
from .judgement import Judgement

# H.273 has several codes for each of these.
_SAME_TRANSFER = {6: 1, 14: 1, 15: 1}
_SAME_PRIMARIES = {7: 6}


def compare_properties(wanted: Picture, got: Picture, judgement: Judgement) -> None:
    if lost := wanted.unpacked().format.losses_in(got.unpacked().format):
        judgement.lost(f"{wanted.format.name} became {got.format.name}: {', '.join(lost)}")
    elif wanted.full_range and not got.full_range and wanted.format.depth == got.format.depth:
        judgement.lost("the full range is squeezed into the limited one")
    if abs(got.aspect / wanted.aspect - 1) > 0.005:
        found, due = (_spelled(each.aspect) for each in (got, wanted))
        judgement.wrong("aspect", f"the pixel aspect ratio is {found}, and should be {due}")
    if wanted.first_field and got.first_field != wanted.first_field:
        if got.first_field:
            judgement.wrong(
                "fields",
                f"the {got.first_field} field is first, and the {wanted.first_field} should be",
            )
        else:
            judgement.lost("the picture is no longer marked as interlaced")
    _compare_tags(wanted, got, judgement)
    if wanted.mastering and not got.mastering:
        judgement.lost("the HDR10 mastering display is missing")
    if any(wanted.light_levels or ()) and not got.light_levels:
        judgement.lost("the HDR10 light levels are missing")


def _compare_tags(wanted: Picture, got: Picture, judgement: Judgement) -> None:
    is_hdr = bool({wanted.transfer, got.transfer} & {PQ, HLG})
    for name, due, found, same in [
        ("transfer", wanted.transfer, got.transfer, _SAME_TRANSFER),
        ("primaries", wanted.primaries, got.primaries, _SAME_PRIMARIES),
    ]:
        if same.get(due, due) == same.get(found, found):
            continue
        text = f"the {name} tag is {tag_name(name, found)}, and should be {tag_name(name, due)}"
        if is_hdr or UNSPECIFIED not in (due, found):
            judgement.wrong(name, text)
        elif found == UNSPECIFIED:
            judgement.lost(text)
    is_yuv = wanted.format.has_chroma and got.format.has_chroma
    if is_yuv and got.matrix == UNSPECIFIED != wanted.matrix:
        text = f"the matrix tag is missing, and should be {tag_name('matrix', wanted.matrix)}"
        is_misread = recolours(wanted, replace(got, matrix=got.matrix_in_use))
        if is_misread and not wanted.matrix_is_assumed:
            judgement.wrong(
                "matrix",
                f"{text}: players will take it for {tag_name('matrix', got.matrix_in_use)}",
            )
        elif not wanted.matrix_is_assumed:
            judgement.lost(text)


def _spelled(aspect: Fraction) -> str:
    return "{}:{}".format(*aspect.limit_denominator(1000).as_integer_ratio())
