"""NVDEC decoders whose frames stay on the GPU. Starting and ending one takes longer than decoding a
short clip, so idle ones are kept for the next file of the same kind."""

import contextlib
import os
import threading
from typing import cast

import av
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ..codecs.extradata import add_header
from ..codecs.nal_units import NalReader
from ..quirks import codec_name
from .colour_tracker import ColourTags

NVDEC_PACKINGS = {"yuv420p": "nv12", "yuvj420p": "nv12", "yuv420p10le": "p010le"}

_MOST_IDLE = 16
_DELIMITERS = {"h264": b"\x09\xf0", "hevc": b"\x46\x01\x50"}  # units that only start a frame
_lock = threading.RLock()
_idle: list[tuple[object, VideoCodecContext]] = []


def take_decoder(stream: VideoStream, gpu: int) -> VideoCodecContext:
    with _lock:
        for place, (kind, decoder) in enumerate(_idle):
            if kind == _kind(stream, gpu):
                del _idle[place]
                return decoder
    decoder = _new_decoder(codec_name(stream), gpu)
    decoder.extradata = stream.codec_context.extradata
    # Threads of its own would log while another thread has FFmpeg's log on, and could deadlock.
    decoder.thread_count = 1
    return decoder


def give_back(decoder: VideoCodecContext, stream: VideoStream, gpu: int) -> None:
    # Without a header of its own, the next file could be decoded by what this one has left behind.
    if stream.codec_context.extradata and decoder.is_open:
        make_like_new(decoder, stream)
        with _lock:
            _idle.append((_kind(stream, gpu), decoder))
            del _idle[:-_MOST_IDLE]


def make_like_new(decoder: VideoCodecContext, stream: VideoStream) -> None:
    """A file may have changed its header and its colour tags midway, which a flush keeps."""
    decoder.flush_buffers()
    ColourTags().put_on(decoder)
    if header := stream.codec_context.extradata:
        _restore_header(decoder, header, codec_name(stream))


def _restore_header(decoder: VideoCodecContext, header: bytes, codec: str) -> None:
    """By way of a packet without a picture."""
    length_size, unit = NalReader(codec, header).length_size, _DELIMITERS[codec]
    prefix = len(unit).to_bytes(length_size) if length_size else b"\0\0\1"
    packet = av.Packet(prefix + unit)
    add_header(packet, header)
    with contextlib.suppress(av.InvalidDataError):  # as H.264's decoder calls such a packet
        decoder.decode(packet)


def _new_decoder(codec: str, gpu: int) -> VideoCodecContext:
    hwaccel = HWAccel("cuda", gpu, allow_software_fallback=False, is_hw_owned=True)
    return cast(VideoCodecContext, av.CodecContext.create(codec, "r", hwaccel))


def _kind(stream: VideoStream, gpu: int) -> object:
    return os.getpid(), gpu, codec_name(stream), stream.codec_context.extradata
