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
    ICC_PROFILE,
    PROJECTION,
    STEREO,
    Extras,
    Margins,
    Projection,
    Stereo,
)
from .quirks import side_data

# Side data that describes the old pixels, or that PyAV can't hand to an encoder.
_LOST_BY_ENCODERS = {
    "DOVI_RPU_BUFFER": DOLBY_VISION,
    "DOVI_METADATA": DOLBY_VISION,
    "DYNAMIC_HDR_PLUS": HDR10_PLUS,
    "DYNAMIC_HDR_VIVID": "HDR Vivid dynamic metadata",
    "AMBIENT_VIEWING_ENVIRONMENT": AMBIENT,
    "SPHERICAL": PROJECTION,
    "STEREO3D": STEREO,
    "ICC_PROFILE": ICC_PROFILE,
    "AFD": "active format description",
    "EXIF": "EXIF metadata",
    "UNKNOWN_31": "EXIF metadata",  # as PyAV 18 calls it
}


_NO_LOSS = """
    A53_CC CONTENT_LIGHT_LEVEL DISPLAYMATRIX FILM_GRAIN_PARAMS GOP_TIMECODE
    MASTERING_DISPLAY_METADATA MOTION_VECTORS PANSCAN S12M_TIMECODE VIDEO_ENC_PARAMS VIEW_ID
"""
# x264, x265, Apple and FFmpeg sign their work with these. AVCHD's are read with the recording.
_ENCODERS_OWN_SEI = "dc45e9bd 2ca2de09 47564adc 59948b28 17ee8c60 a74602bb"
_DESCRIBING = {*_LOST_BY_ENCODERS, "CONTENT_LIGHT_LEVEL", "MASTERING_DISPLAY_METADATA"}


def side_data_names_in(frame: VideoFrame) -> list[str]:
    """Whatever isn't known to be carried over, or to mean nothing once the frame is decoded."""
    side, names = side_data(frame), []
    for item in map(side.__getitem__, range(len(side))):  # by place, since a kind may come twice
        kind = item.type.name
        if kind == "SEI_UNREGISTERED":
            if (maker := bytes(item)[:4].hex()) not in _ENCODERS_OWN_SEI.split():
                names.append(f"private data in the video stream (SEI {maker})")
        elif kind == "STEREO3D":  # a layout of zero says that the picture is plain 2D
            names += [STEREO] * any(bytes(item)[:4])
        elif kind not in _NO_LOSS.split():
            names.append(_LOST_BY_ENCODERS.get(kind, f"side data {kind}"))
    return names


def timecode_in(frame: VideoFrame) -> str | None:
    """The one inside the video stream. Encoders that have none count from zero."""
    side = side_data(frame)
    if "GOP_TIMECODE" in side:
        [bits] = struct.unpack_from("q", side["GOP_TIMECODE"])
        parts, drops = (bits >> 19 & 31, bits >> 13 & 63, bits >> 6 & 63, bits & 63), bits >> 24 & 1
    elif "S12M_TIMECODE" in side:
        _, bits = struct.unpack_from("2I", side["S12M_TIMECODE"])
        digits = bits & 0x3F, bits >> 8 & 0x7F, bits >> 16 & 0x7F, bits >> 24 & 0x3F
        hours, minutes, seconds, frames = (10 * (each >> 4) + (each & 15) for each in digits)
        parts, drops = (hours, minutes, seconds, frames), bits >> 30 & 1
    else:
        return None
    return "{:02}:{:02}:{:02}{mark}{:02}".format(*parts, mark=":;"[drops]) if any(parts) else None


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
        icc_profile=side.get("ICC_PROFILE"),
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
