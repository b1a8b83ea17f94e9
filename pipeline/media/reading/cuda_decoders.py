"""NVDEC decoders whose frames stay on the GPU. Starting and ending one takes longer than decoding a
short clip, so idle ones are kept for the next file of the same kind."""

import os
import threading
from typing import cast

import av
from av.codec.hwaccel import HWAccel
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from ..quirks import codec_name

_MOST_IDLE = 8
_lock = threading.RLock()
_idle: list[tuple[object, VideoCodecContext]] = []


def take_decoder(stream: VideoStream, gpu: int) -> VideoCodecContext:
    with _lock:
        for place, (kind, decoder) in enumerate(_idle):
            if kind == _kind(stream, gpu):
                del _idle[place]
                return decoder
    hwaccel = HWAccel("cuda", gpu, allow_software_fallback=False, is_hw_owned=True)
    decoder = cast(VideoCodecContext, av.CodecContext.create(codec_name(stream), "r", hwaccel))
    decoder.extradata = stream.codec_context.extradata
    # Threads of its own would log while another thread has FFmpeg's log on, and could deadlock.
    decoder.thread_count = 1
    return decoder


def give_back(decoder: VideoCodecContext, stream: VideoStream, gpu: int) -> None:
    # Without a header of its own, the next file could be decoded by what this one has left behind.
    if stream.codec_context.extradata and decoder.is_open:
        decoder.flush_buffers()
        with _lock:
            _idle.append((_kind(stream, gpu), decoder))
            del _idle[:-_MOST_IDLE]


def _kind(stream: VideoStream, gpu: int) -> object:
    return os.getpid(), gpu, codec_name(stream), stream.codec_context.extradata
