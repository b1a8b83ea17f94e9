"""Decodes the video track, and gets every frame that a damaged one still has."""

import contextlib
from collections import deque
from typing import Any

import av
from av import VideoFrame

from ...picture.description import MAX_SIDE
from ..av_frames import converted
from ..ffmpeg_log import log
from ..quirks import AnyPacket, codec_name
from .damage import DamageWatch

DECODER_LIMITS = {"max_pixels": str(MAX_SIDE * MAX_SIDE)}

_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_MOST_THREADS = 17
_HARDWARE_THREADS = 3  # enough to keep it busy during a download; each holds a surface
_MOST_KEPT_PACKETS = 600


class Decoder:
    def __init__(self, stream: Any, watch: DamageWatch) -> None:
        self._stream, self._watch = stream, watch
        tags = {key.lower(): value for key, value in stream.metadata.items()}
        # FFmpeg's own VP8 and VP9 decoders drop WebM's alpha without a word.
        name = _ALPHA_DECODERS.get(codec_name(stream)) if tags.get("alpha_mode") == "1" else None
        self._context = self._separate_context(name) if name else stream.codec_context
        self._context.options = dict(DECODER_LIMITS)
        self._context.thread_type = "AUTO"
        if self._context.is_hwaccel:
            self._context.thread_count = _HARDWARE_THREADS
        self._has_keyframe = self._had_trouble = False
        self._recent: deque[AnyPacket] = deque()
        self._last_pts: int | None = None
        self._hardware_format: str | None = None

    def decode(self, packet: "AnyPacket | None") -> list[VideoFrame]:
        """With None, the frames that are still inside."""
        if packet is not None:
            self._remember(packet)
        frames = self._try(self._context, packet)
        if frames:
            self._last_pts = frames[-1].pts
            self._hardware_format = frames[-1].format.name if self._context.is_hwaccel else None
        if packet is None and self._last_pts is not None and self._may_lack_tail(self._last_pts):
            frames += self._recover_tail(self._last_pts)
        for frame in frames:
            if frame.is_corrupt:
                self._watch.report(frame.time, "a frame has errors")
        return frames

    def restart(self) -> None:
        self._context.flush_buffers()
        self._recent.clear()
        self._has_keyframe = False

    def _try(self, context: Any, packet: "AnyPacket | None") -> list[VideoFrame]:
        muting = log.muted() if context.is_hwaccel else contextlib.nullcontext()
        with muting, av.logging.Capture() as lines:
            try:
                frames: list[VideoFrame] = context.decode(packet)
                failed = False
            except av.error.MemoryError:
                raise
            except av.FFmpegError:
                frames, failed = [], True
        lines += log.from_decoder_threads()
        # A recording may start between keyframes, and what comes before the first isn't damage.
        if (self._has_keyframe and self._last_pts is not None) or (failed and self._starts_whole):
            self._had_trouble |= self._watch.read_decoder_log(lines) or failed
            if failed:
                self._watch.report(None, "a frame is lost")
        return frames

    @property
    def _starts_whole(self) -> bool:
        return self._has_keyframe and not self._stream.container.format.name.startswith("mpeg")

    def _remember(self, packet: AnyPacket) -> None:
        """Keeps the packets from the last keyframe that is surely decoded by now."""
        self._has_keyframe |= packet.is_keyframe
        recent = self._recent
        recent.append(packet)
        if len(recent) > _MOST_THREADS and recent[-_MOST_THREADS].is_keyframe:
            while len(recent) > _MOST_THREADS:
                recent.popleft()
        elif len(recent) > _MOST_KEPT_PACKETS:
            recent.popleft()

    def _may_lack_tail(self, last_pts: int) -> bool:
        # An error while draining shows only in the log, which is muted for hardware.
        unseen = (p for p in self._recent if (p.pts or 0) > last_pts and not p.is_discard)
        return self._had_trouble or (self._context.is_hwaccel and any(unseen))

    def _recover_tail(self, after: int) -> list[VideoFrame]:
        """PyAV stops draining a threaded decoder at an error, and loses the frames behind it.
        Without threads, an error comes at once and costs only its own frame."""
        is_muted = self._context.is_hwaccel
        if not self._recent[0].is_keyframe:
            if is_muted and not self._had_trouble:
                self._watch.report(None, "the last frames are lost")
            return []
        context, recovered = self._separate_context(self._context.name), []
        context.thread_count = 1
        for packet in [*self._recent, None]:
            try:
                recovered += [f for f in context.decode(packet) if (f.pts or 0) > after]
            except av.FFmpegError:
                if is_muted and packet and (packet.pts or 0) > after:
                    self._watch.report(None, "a frame is lost")
        log.from_decoder_threads()
        return [converted(f, self._hardware_format or f.format.name) for f in recovered]

    def _separate_context(self, name: str) -> Any:
        given = self._stream.codec_context
        context: Any = av.CodecContext.create(name, "r")
        context.options = dict(DECODER_LIMITS)
        for attribute in (
            "extradata", "width", "height", "colorspace", "color_range", "color_primaries",
            "color_trc",
        ):  # fmt: skip
            setattr(context, attribute, getattr(given, attribute))
        return context
