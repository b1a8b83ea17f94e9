"""What is particular to each output container."""

import io
from dataclasses import dataclass, field
from pathlib import Path

import av
import av.format

from ...errors import UsageError
from ..pipes import PIPE
from ..quirks import has_flag


@dataclass(frozen=True)
class Container:
    name: str  # FFmpeg's muxer
    video_encoders: tuple[str, ...] = ()  # the usual ones, best first
    audio_encoders: tuple[str, ...] = ("aac", "libopus", "ac3", "libmp3lame", "pcm_s16le")
    subtitle_encoder: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    # Where a muxer accepts more than it can store, or than players open: the codecs that work.
    holds: frozenset[str] | None = None
    pixel_format: str | None = None
    counts_frames: bool = False  # it stores a frame rate, not times

    @property
    def is_quicktime(self) -> bool:
        return self.name in ("mp4", "mov", "3gp")

    @property
    def is_matroska(self) -> bool:
        return self.name in ("matroska", "webm")

    @property
    def needs_global_header(self) -> bool:
        return has_flag(av.format.ContainerFormat(self.name, "w"), "global_header")

    def may_hold(self, codec: str) -> bool:
        return self.holds is None or codec in self.holds


_H264 = ("libx264",)
_FAST_START = {"movflags": "+faststart"}
_MPEG = "mpeg1video mpeg2video mpeg4 h264 hevc mp2 mp3 ac3 dts "
_TS = frozenset(
    (_MPEG + "aac aac_latm eac3 opus truehd s302m dvb_subtitle dvb_teletext klv timed_id3").split()
)
_BLU_RAY = frozenset((_MPEG + "aac eac3 truehd pcm_bluray hdmv_pgs_subtitle").split())
_PS = frozenset((_MPEG + "pcm_dvd pcm_s16be dvd_subtitle").split())
_TS_OPTIONS = {"mpegts_copyts": "1"}
# Or an audio encoder's lead-in, which lies before zero, would push every track later.
_KEEP_TIMES = {"avoid_negative_ts": "disabled"}

_BY_SUFFIX = {
    "mp4 m4v": Container("mp4", _H264, ("aac",), "mov_text", _FAST_START),
    "mov qt": Container("mov", _H264, ("aac",), "mov_text", _FAST_START),
    "3gp": Container("3gp", _H264, ("aac",), "mov_text", _FAST_START),
    "mkv matroska": Container("matroska", _H264, ("flac", "aac"), "ass", _KEEP_TIMES),
    "webm": Container("webm", ("libvpx-vp9",), ("libopus",), "webvtt", _KEEP_TIMES),
    "mts m2ts": Container(
        "mpegts", _H264, ("ac3",), None, _TS_OPTIONS | {"mpegts_m2ts_mode": "1"}, _BLU_RAY
    ),
    "ts m2t mpegts": Container("mpegts", _H264, ("aac",), None, _TS_OPTIONS, _TS),
    "mpg mpeg vob": Container("vob", ("mpeg2video", "libx264"), ("ac3",), holds=_PS),
    "avi": Container(
        "avi", ("mpeg4",), ("ac3", "pcm_s16le"), None, _KEEP_TIMES, counts_frames=True
    ),
    "mxf": Container("mxf", ("mpeg2video", "libx264"), ("pcm_s24le",), counts_frames=True),
    "flv": Container("flv", _H264, ("aac",)),
    "nut": Container("nut", _H264, ("pcm_s24le",)),
    "ivf": Container("ivf", ("libvpx-vp9",)),
    "y4m yuv4mpegpipe": Container(
        "yuv4mpegpipe", ("rawvideo",), options={"strict": "-1"}, counts_frames=True
    ),
    "yuv": Container("rawvideo", ("rawvideo",), holds=frozenset({"rawvideo"}), counts_frames=True),
    "nv12": Container(
        "rawvideo", ("rawvideo",), holds=frozenset({"rawvideo"}), pixel_format="nv12",
        counts_frames=True,
    ),
    **{
        suffixes: Container(name, (encoder,), holds=frozenset({codec}), counts_frames=True)
        for suffixes, name, encoder, codec in [
            ("h264 264", "h264", "libx264", "h264"),
            ("hevc h265 265", "hevc", "libx265", "hevc"),
            ("m2v", "mpeg2video", "mpeg2video", "mpeg2video"),
        ]
    },
    **{
        suffixes: Container("image2pipe", (codec,), holds=frozenset({codec}))
        for suffixes, codec in [
            ("jpg jpeg", "mjpeg"), ("png", "png"), ("bmp", "bmp"), ("tif tiff", "tiff"),
        ]
    },
}  # fmt: skip
_CONTAINERS = {suffix: row for suffixes, row in _BY_SUFFIX.items() for suffix in suffixes.split()}


def container_for(destination: str, wanted: str | None = None) -> Container:
    suffix = (wanted or Path(destination).suffix.removeprefix(".")).lower()
    if not suffix and destination == PIPE:
        suffix = "matroska"
    if suffix in _CONTAINERS:
        return _CONTAINERS[suffix]
    if suffix.isalnum():
        probe = io.BytesIO()
        probe.name = f"file.{suffix}"
        try:
            with av.open(probe, "w") as guess:
                # Playlists and image sequences write files of their own, which we can't take back.
                writes_one_file = not has_flag(guess.format, "no_file")
                if writes_one_file and guess.default_video_codec not in ("none", "png"):
                    return Container(guess.format.name, (guess.default_video_codec, *_H264))
        except ValueError:
            pass
    raise UsageError(
        f"can't tell a video container from {wanted or Path(destination).name!r}; "
        "use a name that ends in .mp4, .mkv, .mov, .webm or the like, or give --format"
    )
