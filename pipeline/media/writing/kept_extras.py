"""Which of a picture's extra metadata an output can hold, and the boxes and elements for it."""

import itertools
import struct
from dataclasses import replace
from fractions import Fraction

from ...errors import Error
from ...picture.description import Picture
from ...picture.extras import NEEDS_DOLBY_VISION, Extras, Projection
from ..codecs.dolby_vision import configuration_record
from ..codecs.icc_profiles import IMAGES_WITH_PROFILES, fits
from ..containers.boxes import Box
from ..containers.ebml import ADDITION, ADDITION_DATA, ADDITION_TYPE, packed
from .containers import Container

_STEREO_MODE, _PROJECTION = 0x53B8, 0x7670
_PROJECTION_TYPE, _PROJECTION_PRIVATE, _POSE = 0x7671, 0x7672, (0x7673, 0x7674, 0x7675)
_ADDITION_NAME = 0x41A4
_LIGHT_LEVELS, _MASTERING = (0x55BC, 0x55BD), 0x55D0  # whose values follow it in order
_NO_FLAGS = bytes(4)  # the version and flags at the start of some boxes


def storable(picture: Picture, codec: str, container: Container) -> Picture:
    extras, form = picture.extras, picture.format
    has_header = not container.is_streamed and (container.is_quicktime or container.is_matroska)
    if codec != "hevc" or form.is_rgb:
        extras = extras.recoloured()
    if form.depth < 10:
        extras = extras._replace(has_hdr10_plus=False)
    if (form.depth, form.subsampling) != (10, (2, 2)) or not (
        has_header or container.name == "hevc"
    ):
        extras = extras._replace(dolby_profile=None)
    if extras.needs_dolby_vision and not extras.dolby_profile:
        raise Error(NEEDS_DOLBY_VISION)
    if not has_header:
        extras = extras.warped()
    elif container.is_quicktime and extras.stereo and extras.stereo.is_right_eye_first:
        extras = extras._replace(stereo=None)
    has_a_place = (
        codec in IMAGES_WITH_PROFILES
        if container.is_an_image
        else has_header and container.is_quicktime
    )
    if not (has_a_place and fits(extras.icc_profile, form)):
        extras = extras._replace(icc_profile=None)
    return replace(picture, extras=extras)


def sample_entry_boxes(picture: Picture, rate: Fraction) -> list[Box]:
    extras, boxes = picture.extras, []
    if extras.dolby_profile:
        boxes.append(Box(*configuration_record(extras.dolby_profile, picture, rate)))
    if mastering := picture.mastering:
        red, green, blue, white = (
            [round(50000 * at) for at in point] for point in mastering.points
        )
        nits = [round(10000 * each) for each in (mastering.brightest, mastering.darkest)]
        boxes.append(Box(b"mdcv", _numbers(2, *green, *blue, *red, *white) + _numbers(4, *nits)))
    if picture.light_levels:
        boxes.append(Box(b"clli", _numbers(2, *picture.light_levels)))
    if extras.icc_profile:
        boxes.append(Box(b"colr", b"prof" + extras.icc_profile))
    if extras.ambient:
        boxes.append(Box(b"amve", struct.pack(">IHH", *extras.ambient)))
    if extras.stereo:
        boxes.append(Box(b"st3d", _NO_FLAGS + bytes([2 if extras.stereo.is_side_by_side else 1])))
    if projection := extras.projection:
        pose = Box(b"prhd", _NO_FLAGS + struct.pack(">3i", *projection.pose))
        shape = Box(b"cbmp" if projection.is_cube else b"equi", _shape(projection))
        muxer = Box(b"svhd", _NO_FLAGS + b"vidkernel\0")
        boxes.append(Box(b"sv3d", children=[muxer, Box(b"proj", children=[pose, shape])]))
    return boxes


def _numbers(size: int, *values: int) -> bytes:
    return b"".join(min(max(value, 0), 256**size - 1).to_bytes(size) for value in values)


def colour_elements(picture: Picture) -> bytes:
    levels = zip(_LIGHT_LEVELS, picture.light_levels or (), strict=False)
    elements = b"".join(packed(kind, _numbers(2, nits)) for kind, nits in levels)
    if mastering := picture.mastering:
        values = [*itertools.chain(*mastering.points), mastering.brightest, mastering.darkest]
        numbered = enumerate(values, _MASTERING + 1)
        elements += packed(
            _MASTERING, b"".join(packed(kind, struct.pack(">d", each)) for kind, each in numbered)
        )
    return elements


def track_elements(picture: Picture, rate: Fraction) -> bytes:
    if not (profile := picture.extras.dolby_profile):
        return b""
    name, record = configuration_record(profile, picture, rate)
    title = packed(_ADDITION_NAME, b"Dolby Vision configuration")
    return packed(ADDITION, title + packed(ADDITION_TYPE, name) + packed(ADDITION_DATA, record))


def video_elements(extras: Extras) -> bytes:
    elements = b""
    if stereo := extras.stereo:
        left_first, right_first = (1, 11) if stereo.is_side_by_side else (3, 2)
        elements += packed(
            _STEREO_MODE, bytes([right_first if stereo.is_right_eye_first else left_first])
        )
    if projection := extras.projection:
        content = packed(_PROJECTION_TYPE, bytes([2 if projection.is_cube else 1]))
        content += packed(_PROJECTION_PRIVATE, _shape(projection))
        for element, angle in zip(_POSE, projection.pose, strict=True):
            content += packed(element, struct.pack(">d", angle / 65536))
        elements += packed(_PROJECTION, content)
    return elements


def _shape(projection: Projection) -> bytes:
    if projection.is_cube:
        return _NO_FLAGS + struct.pack(">2I", 0, projection.padding)
    left, right, top, bottom = projection.bounds
    return _NO_FLAGS + struct.pack(">4I", top, bottom, left, right)
