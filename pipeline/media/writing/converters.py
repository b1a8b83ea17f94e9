"""Converts audio and text subtitles that the output's container can't hold as they are."""

import contextlib
import struct
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, cast

import av
from av.audio.stream import AudioStream
from av.container import OutputContainer

from ..quirks import AnyPacket, AvStream, fraction

if TYPE_CHECKING:
    from av.subtitles.codeccontext import SubtitleCodecContext

_USUAL_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 8: "7.1"}


def layouts_for(stream: AudioStream) -> tuple[list[str], list[str]]:
    """Channel layouts that keep every channel, best first, and those that mix some down."""
    given = stream.codec_context.layout
    count = given.nb_channels
    own = _USUAL_LAYOUTS.get(count, given.name) if "channels" in given.name else given.name
    # Encoders know surround channels as either back or side, and treat them alike.
    own = own.replace("5.1(side)", "5.1").replace("5.0(side)", "5.0")
    speakers = {channel.name for channel in av.AudioLayout(own).channels}
    wider = [
        name
        for name in ("5.1", "7.1")
        if speakers <= {c.name for c in av.AudioLayout(name).channels}
    ]
    whole = [own, *wider] if own in (*_USUAL_LAYOUTS.values(), "4.0") else [*wider, own]
    return list(dict.fromkeys(whole)), ["5.1"] * (count > 6) + ["stereo"] * (count > 2)


class ConvertedAudio:
    def __init__(
        self, output: OutputContainer, stream: AudioStream, encoder: str, layout: str
    ) -> None:
        self._decoder = given = stream.codec_context
        self._tick = fraction(stream.time_base)
        self._due: int | None = None
        codec = av.Codec(encoder, "w")
        rates = [48000] if output.format.name == "mxf" else codec.audio_rates or [given.sample_rate]
        rate = min(
            rates, key=lambda rate: (rate < given.sample_rate, abs(rate - given.sample_rate))
        )
        self.stream = cast(AudioStream, output.add_stream(encoder, rate))
        context = self.stream.codec_context
        context.layout = layout
        if encoder == "flac" and given.format.bytes > 2:
            context.format = "s32"
        elif encoder == "libopus":
            context.format = "flt"
        if encoder in ("aac", "libopus", "ac3", "libmp3lame"):
            context.bit_rate = min(96_000 * av.AudioLayout(layout).nb_channels, 640_000)
        context.time_base = Fraction(1, rate)

    def carry(self, packet: "AnyPacket | None") -> Iterator[AnyPacket]:
        frames = []
        with contextlib.suppress(av.InvalidDataError):  # a gap is better than no sound after it
            frames = self._decoder.decode(packet)
        for frame in frames:
            # Stamps are rounded, and some decoders repeat an old one. Only a real gap counts.
            stated = round((frame.pts or 0) * self._tick * frame.rate)
            if self._due is None or stated > self._due + frame.rate // 20:
                self._due = stated
            frame.pts, frame.time_base = self._due, Fraction(1, frame.rate)
            self._due += frame.samples
            yield from self.stream.codec_context.encode(frame)

    def flush(self) -> Iterator[AnyPacket]:
        yield from self.carry(None)
        yield from self.stream.codec_context.encode(None)


class ConvertedSubtitles:
    def __init__(self, output: OutputContainer, stream: AvStream, encoder: str) -> None:
        self._decoder = cast("SubtitleCodecContext", stream.codec_context)
        self._decoder.open(strict=False)
        self._tick = fraction(stream.time_base)
        self._shows_one_cue = encoder == "mov_text"
        self._showing: list[tuple[int, bytes]] = []  # each cue's end and content
        self._now = 0
        self.stream = output.add_stream(encoder)
        self._encoder = cast("SubtitleCodecContext", self.stream.codec_context)
        self._encoder.subtitle_header = self._decoder.subtitle_header
        self._encoder.time_base = Fraction(1, 1000)

    def carry(self, packet: AnyPacket) -> Iterator[AnyPacket]:
        with contextlib.suppress(av.InvalidDataError):
            if cue := self._decoder.decode2(packet):
                content = bytes(self._encoder.encode_subtitle(cue))
                start = packet.pts or 0
                end = start + (packet.duration or 0)
                if self._shows_one_cue:
                    yield from self._until(start)
                    self._showing.append((end, content))
                else:
                    yield self._packet(content, start, end)

    def flush(self) -> Iterator[AnyPacket]:
        return self._until(max((end for end, _ in self._showing), default=0))

    def _until(self, time: int) -> Iterator[AnyPacket]:
        """Cues that overlap are shown as one. The muxer would push the later one back."""
        while self._now < time:
            self._showing = [cue for cue in self._showing if cue[0] > self._now]
            start, self._now = self._now, min([time, *(end for end, _ in self._showing)])
            if self._showing:
                yield self._packet(_joined([text for _, text in self._showing]), start, self._now)

    def _packet(self, content: bytes, start: int, end: int) -> AnyPacket:
        packet = av.Packet(len(content))
        packet.update(content)
        packet.pts, packet.dts, packet.duration = start, start, end - start
        packet.time_base = self._tick
        return packet


def _joined(samples: list[bytes]) -> bytes:
    """A mov_text sample is its text's length, the text, and then styles."""
    if len(samples) == 1:
        return samples[0]
    text = b"\n".join(sample[2 : 2 + int.from_bytes(sample[:2])] for sample in samples)[:0xFFFF]
    return struct.pack(">H", len(text)) + text
