"""Converts sound that the output's container can't hold as it is."""

from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
from av import AudioFrame
from av.audio.stream import AudioStream
from av.container import OutputContainer

from ..quirks import AnyPacket, fraction
from ..reading.sound_file import SoundFile
from ..reading.source import Source

_LEAST_GAP = Fraction(1, 20)  # seconds; times are rounded, and some decoders repeat an old one
_LONGEST_SILENCE = 600  # seconds; a longer gap stays a gap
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
    """One unbroken track of one layout and rate, whatever the source's does."""

    def __init__(
        self,
        output: OutputContainer,
        stream: AudioStream,
        encoder: str,
        layout: str,
        source: Source | SoundFile,
    ) -> None:
        self._given, self._source = stream, source
        self._decoder = given = stream.codec_context
        self._time_base = fraction(stream.time_base)
        codec = av.Codec(encoder, "w")
        rates = [48000] if output.format.name == "mxf" else codec.audio_rates or [given.sample_rate]
        rate = min(
            rates, key=lambda rate: (rate < given.sample_rate, abs(rate - given.sample_rate))
        )
        self.stream = cast(AudioStream, output.add_stream(encoder, rate))
        self._encoder = context = self.stream.codec_context
        context.layout = layout
        if encoder == "flac" and given.format.bytes > 2:
            context.format = "s32"
        elif encoder == "libopus":
            context.format = "flt"
        if encoder in ("aac", "libopus", "ac3", "libmp3lame"):
            context.bit_rate = min(96_000 * av.AudioLayout(layout).nb_channels, 640_000)
        context.time_base = Fraction(1, rate)
        self._planned = given.layout.nb_channels, given.sample_rate
        self._kind: tuple[str, str, int] | None = None
        self._resampler: av.AudioResampler | None = None
        self._due: Fraction | None = None  # the time up to which the source's sound is taken
        self._next_pts = 0
        self._lost_until: Fraction | None = None

    def carry(self, packet: "AnyPacket | None") -> Iterator[AnyPacket]:
        for frame in self._decode(packet):
            yield from self._catch_up((frame.pts or 0) * self._time_base)
            if (kind := (frame.format.name, frame.layout.name, frame.rate)) != self._kind:
                yield from self._change_to(frame)
                self._kind = kind
            assert self._resampler and self._due is not None
            self._due += Fraction(frame.samples, frame.rate)
            frame.pts = None
            yield from self._encode(self._resampler.resample(frame))

    def flush(self) -> Iterator[AnyPacket]:
        yield from self.carry(None)
        if self._lost_until is not None:
            yield from self._catch_up(self._lost_until)
        yield from self._drain()
        yield from self._encoder.encode(None)

    def _decode(self, packet: "AnyPacket | None") -> list[AudioFrame]:
        try:
            return self._decoder.decode(packet)
        except av.FFmpegError:
            # A broadcast may start in the middle of a packet.
            if packet is not None and (
                self._due is not None or not self._source.timestamps.can_jump
            ):
                self._source.report_damage(
                    packet, "some sound is lost, and silence takes its place"
                )
                self._lost_until = ((packet.pts or 0) + (packet.duration or 0)) * self._time_base
            return []

    def _catch_up(self, time: Fraction) -> Iterator[AnyPacket]:
        """Many players ignore a gap in the sound, and would run ahead of the picture."""
        rate = self._encoder.sample_rate
        least_gap = _LEAST_GAP if self._lost_until is None else 0
        self._lost_until = None
        if self._due is not None and time - self._due <= least_gap:
            return
        yield from self._drain()
        if self._due is None or time - self._due > _LONGEST_SILENCE:
            self._next_pts = round(time * rate)
        while (count := min(round(time * rate) - self._next_pts, rate)) > 0:
            yield from self._encode([self._silence(count)])
        self._due = time

    def _change_to(self, frame: AudioFrame) -> Iterator[AnyPacket]:
        yield from self._drain()
        encoder = self._encoder
        self._resampler = av.AudioResampler(encoder.format, encoder.layout, encoder.sample_rate)
        channels, rate = self._planned
        has_more_channels = frame.layout.nb_channels > max(channels, encoder.layout.nb_channels)
        if has_more_channels or frame.rate > max(rate, encoder.sample_rate):
            self._source.findings.lose(
                f"track {self._given.index} changes midway to {frame.layout.name} at "
                f"{frame.rate} Hz, "
                f"and is kept as {encoder.layout.name} at {encoder.sample_rate} Hz"
            )

    def _drain(self) -> Iterator[AnyPacket]:
        if self._resampler:
            yield from self._encode(self._resampler.resample(None))
        self._resampler = self._kind = None

    def _silence(self, samples: int) -> AudioFrame:
        frame = AudioFrame(self._encoder.format.name, self._encoder.layout.name, samples)
        frame.sample_rate = self._encoder.sample_rate
        for plane in frame.planes:
            plane.update(bytes(plane.buffer_size))
        return frame

    def _encode(self, frames: list[AudioFrame]) -> Iterator[AnyPacket]:
        for frame in frames:
            frame.pts, frame.time_base = self._next_pts, Fraction(1, frame.rate)
            self._next_pts += frame.samples
            yield from self._encoder.encode(frame)
