"""PyAV frames as pictures and plane memory, and back."""

import functools
import zlib
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any, cast

import numpy as np
from av import VideoFrame
from av.video.frame import CudaContext
from av.video.plane import VideoPlane

from ..devices.cuda.gpu import gpu_holding
from ..errors import Error
from ..picture.arrays import arrays_over
from ..picture.description import FULL_RANGE, UNSPECIFIED, Picture
from ..picture.formats import FORMATS, PixelFormat, Plane, Rows, ceil_div
from ..picture.memory import CudaMemory, Region
from .ffmpeg_log import log
from .quirks import format_name, has_captions, is_on_cuda

# Formats whose pixels share or split bytes. swscale unpacks them on the host, without loss.
_UNPACKED = {
    "yuyv422": "yuv422p",
    "uyvy422": "yuv422p",
    "yvyu422": "yuv422p",
    "y210le": "yuv422p10le",
    "y212le": "yuv422p12le",
    "y216le": "yuv422p16le",
    "vuya": "yuva444p",
    "ayuv": "yuva444p",
    "uyva": "yuva444p",
    "vuyx": "yuv444p",
    "vyu444": "yuv444p",
    "xv30le": "yuv444p10le",
    "v30xle": "yuv444p10le",
    "xv36le": "yuv444p12le",
    "ayuv64le": "yuva444p16le",
    "monob": "gray",
    "monow": "gray",
}

_WRAPPED_ARRAYS = ("rgb24", "bgr24")


def device_format(name: str) -> PixelFormat | None:
    """The format in which frames of this one go through the device."""
    little_endian = name.removesuffix("be") + "le" if name.endswith("be") else name
    return FORMATS.get(_UNPACKED.get(little_endian, little_endian))


def picture_of(frame: VideoFrame, known: Picture | None = None) -> Picture:
    tags = frame.color_range, frame.colorspace, frame.color_primaries, frame.color_trc
    return _picture(frame.width, frame.height, format_name(frame), tags, known)


@functools.lru_cache(maxsize=64)
def _picture(
    width: int, height: int, name: str, tags: tuple[int, int, int, int], known: Picture | None
) -> Picture:
    color_range, matrix, primaries, transfer = tags
    if not (form := device_format(name)):
        raise Error(f"the pixel format {name} is not supported")
    if color_range and not form.is_rgb:
        full_range = color_range == FULL_RANGE
    else:
        full_range = known.full_range if known else form.is_full_range
    if known is None:
        known = Picture(
            width=width,
            height=height,
            format=form,
            matrix=matrix,
            primaries=primaries,
            transfer=transfer,
        )
    if UNSPECIFIED in (matrix, known.matrix):
        matrix = known.matrix
    return replace(
        known,
        width=width,
        height=height,
        format=form,
        full_range=full_range,
        matrix=matrix,
        range_tag=color_range,
    )


def converted(frame: VideoFrame, name: str) -> VideoFrame:
    """The same samples on the host, packed in this way."""
    if is_on_cuda(frame):
        with log.muted():
            frame = _reformat(frame, format=format_name(frame))
    return frame if frame.format.name == name else _reformat(frame, format=name)


def regions_of(frame: VideoFrame, picture: Picture) -> list[Region]:
    return [_region(plane) for plane in frame.planes[: len(picture.planes)]]


def cuda_regions_of(frame: VideoFrame) -> list[Region]:
    planes = frame.planes
    gpu = gpu_holding(planes[0].buffer_ptr)  # PyAV 19 fails when it is asked
    return [
        Region(CudaMemory(plane.buffer_ptr, gpu, frame), 0, plane.line_size) for plane in planes
    ]


def _region(plane: VideoPlane) -> Region:
    pitch = plane.line_size
    offset = -pitch * (plane.height - 1) if pitch < 0 else 0
    return Region(np.frombuffer(cast(memoryview, plane), np.uint8), offset, pitch)


def stored_rows(frame: VideoFrame) -> list[Rows]:
    """Each plane's bytes in the frame's own format, without padding, and then any palette."""
    form, planes = frame.format, frame.planes
    if form.has_palette or len(planes) > 1:
        layout = picture_of(frame).planes
    else:
        across = picture_of(frame).format.subsampling[0]  # packed 4:2:2 stores whole pairs
        row_bytes = ceil_div((frame.width + -frame.width % across) * form.padded_bits_per_pixel, 8)
        layout = (Plane(row_bytes, frame.height, 1, 1),)
    rows = [_region(plane).rows(shape) for plane, shape in zip(planes, layout, strict=False)]
    return [*rows, _region(planes[1]).memory[:1024]] if form.has_palette else rows


def checksum(frame: VideoFrame) -> int:
    return zlib.crc32(b"".join(rows.tobytes() for rows in stored_rows(frame)))


def new_frame_after(
    frame: VideoFrame, after: Picture, take: Callable[[], list[Region]]
) -> tuple[VideoFrame, list[Region]]:
    """An unwritten frame to take this one's place, and its memory."""
    name = after.format.name
    if has_captions(frame) and name != "pal8":
        # Captions can't be put on a new frame, but they survive scaling.
        frame = converted(frame, format_name(frame))
        seed = _reformat(frame, width=18 if frame.width == 16 else 16, height=16, format="gbrp")
        result = _reformat(seed, width=after.width, height=after.height, format=name)
        regions = regions_of(result, after)
    elif _can_wrap(after):
        regions = take()
        result = VideoFrame.from_dlpack(arrays_over(regions, after), name)
    elif name in _WRAPPED_ARRAYS:
        regions = take()
        result = VideoFrame.from_numpy_buffer(arrays_over(regions, after)[0], name)
    else:
        result = VideoFrame(after.width, after.height, name)
        regions = regions_of(result, after)
        if name == "pal8":
            result.planes[1].update(bytes(frame.planes[1]))
    return with_props_of(frame, result, after), regions


def with_props_of(frame: VideoFrame, result: VideoFrame, after: Picture) -> VideoFrame:
    """`result`, with the frame's times and the picture's tags."""
    result.pts, result.dts, result.duration = frame.pts, frame.dts, frame.duration
    if frame.time_base:
        result.time_base = frame.time_base
    result.pict_type = 0  # the decoder's would force the encoder's hand
    result.color_primaries, result.color_trc = after.primaries, after.transfer
    result.colorspace = after.matrix
    result.color_range = after.range_tag
    return result


@functools.lru_cache(maxsize=64)
def _can_wrap(picture: Picture) -> bool:
    """Whether PyAV can make a frame over our own memory."""
    form = picture.format
    is_planar = form.can_compute and len(form.planes) == len(form.components)
    across, down = form.subsampling
    divides = picture.width % across == picture.height % down == 0
    return divides and (is_planar or form.name in ("nv12", "p010le", "p016le"))


def _reformat(frame: VideoFrame, **changes: Any) -> VideoFrame:
    # swscale refuses some matrix tags even where, as here, no matrix is applied.
    result = frame.reformat(
        **changes,
        src_colorspace="ITU601",
        dst_colorspace="ITU601",
        interpolation="POINT",
        src_color_range=frame.color_range,
        dst_color_range=frame.color_range,
        threads=1,
    )
    result.colorspace = frame.colorspace
    return result


def new_frame(picture: Picture) -> VideoFrame:
    """With its tags set, and its pixels undefined."""
    frame = VideoFrame(picture.width, picture.height, picture.format.name)
    frame.color_range, frame.colorspace = picture.range_tag, picture.matrix
    frame.color_primaries, frame.color_trc = picture.primaries, picture.transfer
    return frame


def blank_frame(picture: Picture, time_base: Fraction) -> VideoFrame:
    frame = new_frame(picture)
    for plane in frame.planes:
        plane.update(bytes(plane.buffer_size))
    frame.pts, frame.duration, frame.time_base = 0, 1, time_base
    return frame


@functools.cache
def cuda_context(gpu: int) -> CudaContext:
    return CudaContext(gpu, primary_ctx=True)
