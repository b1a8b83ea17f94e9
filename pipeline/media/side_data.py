"""FFmpeg's side data on a frame, which PyAV gives as the bytes of C structures."""

import struct
from dataclasses import replace
from fractions import Fraction

from av import VideoFrame

from ..picture.description import Mastering, Picture
from ..picture.extras import (
    AMBIENT,
    DOLBY_VISION,
    HDR10_PLUS,
    PROJECTION,
    STEREO,
    Extras,
    Margins,
    Projection,
    Stereo,
)
from .quirks import side_data

# Side data that describes the old pixels, or that PyAV can't hand to an encoder.
_FRAGILE = {
    "DOVI_RPU_BUFFER": DOLBY_VISION,
    "DOVI_METADATA": DOLBY_VISION,
    "DYNAMIC_HDR_PLUS": HDR10_PLUS,
    "DYNAMIC_HDR_VIVID": "HDR Vivid dynamic metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": AMBIENT,
    "SPHERICAL": PROJECTION,
    "STEREO3D": STEREO,
    "ICC_PROFILE": "ICC profile",
    "EXIF": "EXIF metadata",
    "UNKNOWN_31": "EXIF metadata",  # as PyAV 18 calls it
}


_DESCRIBING = {*_FRAGILE, "CONTENT_LIGHT_LEVEL", "MASTERING_DISPLAY_METADATA"}


def fragile_in(frame: VideoFrame) -> list[str]:
    side = side_data(frame)
    return [
        _FRAGILE[kind.name]
        for kind in side
        # A stereo layout of zero says that the picture is plain 2D.
        if kind.name in _FRAGILE and (kind.name != "STEREO3D" or any(bytes(side[kind])[:4]))
    ]


def with_side_data(picture: Picture, frame: VideoFrame) -> Picture:
    side = {
        kind.name: bytes(data)
        for kind, data in side_data(frame).items()
        if kind.name in _DESCRIBING
    }
    levels, profile = side.get("CONTENT_LIGHT_LEVEL"), _dolby_profile(side.get("DOVI_METADATA"))
    extras = Extras(
        dolby_profile=profile if "DOVI_RPU_BUFFER" in side else None,  # which only HEVC has
        needs_dolby_vision=profile == 5,
        has_hdr10_plus="DYNAMIC_HDR_PLUS" in side,
        ambient=_ambient(side.get("AMBIENT_VIEWING_ENVIRONMENT")),
        projection=_projection(side.get("SPHERICAL")),
        stereo=_stereo(side.get("STEREO3D")),
    )
    return replace(
        picture,
        mastering=_mastering(side.get("MASTERING_DISPLAY_METADATA")),
        light_levels=struct.unpack_from("2I", levels) if levels else None,
        extras=extras,
    )


def _mastering(data: bytes | None) -> Mastering | None:
    if not data:
        return None
    *pairs, has_primaries, has_luminance = struct.unpack_from("22i", data)
    if not (has_primaries or has_luminance):
        return None
    *xy, darkest, brightest = (
        Fraction(top, bottom or 1) for top, bottom in zip(pairs[::2], pairs[1::2], strict=True)
    )
    return Mastering(tuple(zip(xy[::2], xy[1::2], strict=True)), darkest, brightest)


def _dolby_profile(data: bytes | None) -> int | None:
    """None also for the profiles with a second layer of pictures, which we can't keep."""
    if not data:
        return None
    header = data[struct.unpack_from("N", data)[0] :]
    own_profile, has_no_residual = header[4], header[16]
    if own_profile == 0:
        return 5
    return 8 if has_no_residual else None


def _ambient(data: bytes | None) -> tuple[int, ...] | None:
    if not data:
        return None
    numbers = struct.unpack_from("6i", data)
    ratios = zip(numbers[::2], numbers[1::2], (10000, 50000, 50000), strict=True)
    return tuple(round(top * unit / (bottom or 1)) for top, bottom, unit in ratios)


def _projection(data: bytes | None) -> Projection | None:
    if not data:
        return None
    kind, yaw, pitch, roll, left, top, right, bottom, padding = struct.unpack_from("4i5I", data)
    if kind > 2:  # beyond a sphere, a cube and a part of a sphere
        return None
    return Projection(
        is_cube=kind == 1,
        pose=(yaw, pitch, roll),
        bounds=Margins(left, right, top, bottom),
        padding=padding,
    )


def _stereo(data: bytes | None) -> Stereo | None:
    kind, flags = struct.unpack_from("2i", data) if data else (0, 0)
    return (
        Stereo(is_side_by_side=kind == 1, is_right_eye_first=bool(flags & 1))
        if kind in (1, 2)
        else None
    )
