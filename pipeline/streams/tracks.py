"""How each track besides the main video gets into the output: copied, converted or attached."""

import contextlib
import mimetypes
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av

from .containers import Container
from .quirks import AnyPacket, codec_name, fraction
from .source import Source, is_cover

# The muxer accepts more, but browsers and Apple's players don't open the result.
_MP4_AUDIO = {"aac", "mp3", "mp2", "ac3", "eac3", "alac", "flac", "opus", "dts", "truehd"}
_LEAD_IN_SECONDS = 0.1
_USUAL_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 8: "7.1"}
_LOSSLESS_AUDIO = {"flac", "pcm_s24le"}
# Tags that describe the old stream's bytes, and mkvmerge's statistics of them.
_STALE_TAG = re.compile(
    r"(encoder|duration|bps|number_of_\w+|_statistics_\w+|alpha_mode|rotate)(-\w+)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Route:
    """One way to carry a track. With no encoder, its packets are copied."""

    stream: Any
    encoder: str | None = None
    as_attachment: bool = False

    @property
    def remark(self) -> tuple[str, bool] | None:
        """What to tell the user, and whether it is a loss."""
        stream = self.stream
        if self.encoder:
            target = av.Codec(self.encoder, "w").canonical_name
            if stream.type == "audio":
                is_loss = self.encoder not in _LOSSLESS_AUDIO
            else:
                is_loss = codec_name(stream) == "ass"
            styles = ", without its styles" if is_loss and stream.type == "subtitle" else ""
            return f"{label(stream)} is converted to {target}{styles}", is_loss
        if stream.type == "video" and not is_cover(stream):
            return f"{label(stream)} is copied as it is; only the first video is processed", False
        return None


def label(stream: Any) -> str:
    kind = "cover art" if is_cover(stream) else stream.type
    details = [stream.metadata.get("filename") or codec_name(stream), stream.language]
    if details[0] == "unknown":
        details[0] = stream.metadata.get("handler_name", "").strip() or "unknown"
    shown = ", ".join(detail for detail in details if detail and detail != "und")
    return f"track {stream.index} ({kind}: {shown})"


def is_rebuilt(stream: Any, source: Source) -> bool:
    """QuickTime's timecode and chapter tracks can't be copied; muxers make them from the tags."""
    if stream.type != "data":
        return False
    if codec_name(stream) == "bin_data":
        is_chapters = (
            bool(source.container.chapters()) and source.container.format.name[:4] == "mov,"
        )
        return is_chapters and stream.frames <= len(source.container.chapters()) + 1
    return "timecode" in stream.metadata or codec_name(stream) == "dvd_nav_packet"


def routes_for(stream: Any, source: Source, container: Container) -> Iterator[Route]:
    """The ways worth trying, best first."""
    codec = codec_name(stream)
    if stream.type == "attachment":
        if container.name == "matroska":
            yield Route(stream)
        return
    if is_cover(stream):
        if container.name == "matroska":
            yield Route(stream, as_attachment=True)
        elif container.name == "mp4":
            yield Route(stream)
        return
    context = stream.codec_context
    if codec == "unknown" or (stream.type == "audio" and not context.sample_rate):
        return
    is_foreign_audio = stream.type == "audio" and source.container.format.name[:4] != "mov,"
    is_mp4_misfit = container.name == "mp4" and stream.type == "audio" and codec not in _MP4_AUDIO
    if is_mp4_misfit and not is_foreign_audio:
        is_mp4_misfit = source.container.metadata.get("major_brand", "qt").strip() == "qt"
    if container.may_hold(codec) and not is_mp4_misfit:
        yield Route(stream)
    if stream.type == "audio":
        for encoder in container.audio_encoders:
            if container.may_hold(av.Codec(encoder, "w").canonical_name):
                yield Route(stream, encoder)
    elif stream.type == "subtitle" and context.codec.text_sub and container.subtitle_encoder:
        yield Route(stream, container.subtitle_encoder)


def carried_tags(stream: Any, is_encoded: bool) -> dict[str, str]:
    tags: dict[str, str] = stream.metadata
    return {k: v for k, v in tags.items() if not (is_encoded and _STALE_TAG.fullmatch(k))}


class CopiedTrack:
    def __init__(self, output: Any, stream: Any) -> None:
        self.stream = output.add_stream_from_template(stream, opaque=True)
        self._has_begun = False
        self._keeps_hidden = output.format.name in ("mp4", "mov")
        self._undated = 0
        self._first_pts: int | None = None
        if stream.type == "video":
            self._undated = stream.codec_context.reorder_depth
            self.stream.codec_context.framerate = fraction(stream.average_rate, 25)
            if aspect := stream.sample_aspect_ratio:
                self.stream.codec_context.sample_aspect_ratio = aspect
            if codec_name(stream) == "hevc" and output.format.name in ("mp4", "mov"):
                self.stream.codec_context.codec_tag = "hvc1"

    def carry(self, packet: AnyPacket) -> Iterable[AnyPacket]:
        if packet.is_discard and self.stream.type == "audio":
            # An edit list hides these. Before the start their negative times still do, and the
            # decoder needs the last few.
            is_lead_in = (packet.pts or 0) * fraction(packet.time_base) > -_LEAD_IN_SECONDS
            if self._has_begun or not (self._keeps_hidden or is_lead_in):
                return []
        self._has_begun |= not packet.is_discard
        if packet.dts is None and packet.pts is not None and self._undated > 0:
            # Matroska stores no decoding times, and FFmpeg can't work out the first few.
            self._first_pts = packet.pts if self._first_pts is None else self._first_pts
            packet.dts = self._first_pts - self._undated * (packet.duration or 1)
        self._undated -= 1
        return [packet]

    def flush(self) -> Iterable[AnyPacket]:
        return []


class ConvertedAudio:
    def __init__(self, output: Any, stream: Any, encoder: str) -> None:
        self._decoder = given = stream.codec_context
        codec = av.Codec(encoder, "w")
        rates = [48000] if output.format.name == "mxf" else codec.audio_rates or [given.sample_rate]
        rate = min(
            rates, key=lambda rate: (rate < given.sample_rate, abs(rate - given.sample_rate))
        )
        self.stream = output.add_stream(encoder, rate)
        context = self.stream.codec_context
        channels = given.layout.nb_channels
        context.layout = _USUAL_LAYOUTS.get(channels, given.layout)
        if encoder == "flac" and given.format.bytes > 2:
            context.format = "s32"
        elif encoder == "libopus":
            context.format = "flt"
        if encoder in ("aac", "libopus", "ac3", "libmp3lame"):
            context.bit_rate = min(96_000 * channels, 640_000)
        context.time_base = Fraction(1, rate)

    def carry(self, packet: "AnyPacket | None") -> Iterable[AnyPacket]:
        frames = []
        with contextlib.suppress(av.InvalidDataError):  # a gap is better than no sound after it
            frames = self._decoder.decode(packet)
        for frame in frames:
            yield from self.stream.codec_context.encode(frame)

    def flush(self) -> Iterable[AnyPacket]:
        yield from self.carry(None)
        yield from self.stream.codec_context.encode(None)


class ConvertedSubtitles:
    def __init__(self, output: Any, stream: Any, encoder: str) -> None:
        self._decoder = stream.codec_context
        self._decoder.open(strict=False)
        self.stream = output.add_stream(encoder)
        self.stream.codec_context.subtitle_header = self._decoder.subtitle_header
        self.stream.codec_context.time_base = Fraction(1, 1000)

    def carry(self, packet: AnyPacket) -> Iterable[AnyPacket]:
        with contextlib.suppress(av.InvalidDataError):
            if cue := self._decoder.decode2(packet):
                result = self.stream.codec_context.encode_subtitle(cue)
                result.time_base, result.duration = packet.time_base, packet.duration
                result.pts = result.dts = packet.pts
                return [result]
        return []

    def flush(self) -> Iterable[AnyPacket]:
        return []


Track = CopiedTrack | ConvertedAudio | ConvertedSubtitles


def add_track(output: Any, route: Route, source: Source) -> Track | None:
    """Adds the stream. None if it is complete already, as attachments are."""
    stream = route.stream
    if route.as_attachment:
        mime = stream.metadata.get("mimetype") or f"image/{codec_name(stream).removeprefix('m')}"
        name = stream.metadata.get("filename") or f"cover{mimetypes.guess_extension(mime) or ''}"
        attachment = output.add_attachment(name, mime, b"".join(source.early_packets(stream)))
        attachment.metadata.update(stream.metadata)
        return None
    track: Track
    if route.encoder is None:
        track = CopiedTrack(output, stream)
    elif stream.type == "audio":
        track = ConvertedAudio(output, stream, route.encoder)
    else:
        track = ConvertedSubtitles(output, stream, route.encoder)
    track.stream.metadata.update(carried_tags(stream, route.encoder is not None))
    track.stream.disposition = stream.disposition
    return track
