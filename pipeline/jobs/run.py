"""File in, file out. Decoding, device work and encoding overlap, each on a thread of its own."""

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeAlias

import av
from av import VideoFrame

from ..devices.choice import start_loading
from ..errors import Error
from ..findings import Findings
from ..graph.processor import Processor
from ..media.ffmpeg_log import log, reason
from ..media.pipes import PIPE, FileOrPipe, is_pipe
from ..media.quirks import AnyPacket
from ..media.reading.source import Window
from ..media.writing.containers import container_for
from ..media.writing.frame_encoder import FrameEncoder
from ..media.writing.output_file import check_destination, replacing
from ..media.writing.writer import Writer
from .crew import Channel, Crew
from .job_plan import Conversion
from .report import Report
from .settings import Settings

Progress: TypeAlias = Callable[[int, int | None], None]
"""Called with the frames done, and the frames expected if that is known."""


class Sink(Protocol):
    encoder: Any
    is_pipe: bool

    def write_video(self, packets: Iterable[AnyPacket]) -> None: ...
    def carry(self, packet: AnyPacket) -> None: ...


def transcode_whole(
    name: str, destination: str, settings: Settings, progress: Progress | None, findings: Findings
) -> Report:
    container = container_for(destination, settings.format)
    if not settings.tag_only:
        start_loading(settings.device)
    with (
        output_file(name, destination, settings) as file,
        Conversion(name, container, settings, findings) as conversion,
    ):
        if settings.tag_only:
            with writing(file, destination, conversion) as writer:
                _copy(conversion, writer, progress)
        else:
            processor = open_processor(conversion)
            with writing(file, destination, conversion) as writer:
                run(conversion, processor, writer, progress)
        return conversion.report(destination)


@contextlib.contextmanager
def output_file(name: str, destination: str, settings: Settings) -> Iterator[Any]:
    if destination == PIPE:
        if os.isatty(1):
            raise Error("won't write video to a terminal; pipe it, or name a file")
        with FileOrPipe(1, "wb", closefd=False) as standard_output:
            yield standard_output
    else:
        check_destination(destination, [name, *settings.further_inputs], settings.overwrite)
        with replacing(destination, settings.overwrite) as temporary:
            yield temporary


@contextlib.contextmanager
def writing(file: Any, destination: str, conversion: Conversion) -> Iterator[Writer]:
    writer = None
    with log.lines() as lines:
        try:
            writer = Writer(file, conversion.layout)
            yield writer
            writer.finish()
        except BaseException as error:
            # With the file gone, closing can't spend minutes on a fast start for nobody.
            with contextlib.suppress(OSError):
                os.unlink(file) if isinstance(file, str) else file.close()
            if writer and isinstance(file, str):
                writer.abandon()
            if isinstance(error, av.FFmpegError | OSError):
                where = "to standard output" if destination == PIPE else destination
                why = reason(error, None if isinstance(error, OSError) else lines)
                raise Error(f"can't write {where}: {why}") from None
            raise


def open_processor(conversion: Conversion, segment_frames: int | None = None) -> Processor:
    """Opens the device and builds the kernels, so that their errors come before any output."""
    backend = conversion.open_backend()
    conversion.accelerate(backend, segment_frames)
    processor = Processor(conversion.operations, backend)
    runner = processor.prepare(tuple(conversion.pictures)).runner
    conversion.tally.device, conversion.tally.memory = backend.name, runner.memory
    conversion.findings.note(*runner.notes)
    return processor


def run(
    conversion: Conversion,
    processor: Processor,
    sink: Sink,
    progress: Progress | None,
    window: Window | None = None,
    first_index: int = 0,
) -> list[int]:
    """Processes the whole input, or only the video in a window. Gives the window's frames' pts."""
    times: list[int] = []
    source, tally = conversion.source, conversion.tally
    crew = Crew()
    decoded, processed = Channel(crew, processor.in_flight), Channel(crew, processor.in_flight)
    is_still = conversion.layout.container.name == "image2pipe"

    def decode() -> None:
        pairing = conversion.pairing()
        for item in source.frames(window) if window else source.read():
            if isinstance(item, VideoFrame):
                conversion.inspect(item)
                if window:
                    times.append(item.pts or 0)
                decoded.put(pairing.group(item))
            else:
                processed.put(item)
        for group in pairing.rest():
            decoded.put(group)
        decoded.close()
        tally.decode_seconds = time.perf_counter() - started - crew.idle_seconds

    def encode() -> None:
        encoder = FrameEncoder(conversion.encoding, sink.encoder, conversion.findings.lose)
        for item in processed:
            if not isinstance(item, VideoFrame):
                sink.carry(item)
            elif is_still and tally.frames:
                raise Error("an image file holds one frame, and the input has more")
            else:
                sink.write_video(encoder.encode(item))
                tally.frames += 1
        for packet in encoder.flush():
            crew.check()
            sink.write_video([packet])
        tally.encode_seconds = time.perf_counter() - started - crew.idle_seconds

    expected = source.expected_frames
    on_pipes = sink.is_pipe or any(is_pipe(each.name) for each in (source, *conversion.further))
    started = time.perf_counter()
    with contextlib.closing(processor), crew.working(decode, encode, on_pipes=on_pipes):
        for frame in processor.overlapped(
            processor.start(group, index, conversion.pictures, repack=False)
            for index, group in enumerate(decoded, first_index)
        ):
            processed.put(frame)
            if progress:
                progress(tally.frames, expected)
        processed.close()
        tally.device_seconds = time.perf_counter() - started - crew.idle_seconds
    if progress:
        progress(tally.frames, tally.frames)
    return times


def _copy(conversion: Conversion, writer: Writer, progress: Progress | None) -> None:
    source, tally = conversion.source, conversion.tally
    expected = source.expected_frames
    for packet in source.packets():
        if packet.stream_index == source.video.index:
            tally.frames += not packet.is_discard
            can_hide = conversion.layout.container.is_quicktime and (packet.pts or 0) < 0
            if packet.is_discard and not can_hide:
                raise Error("--tag-only would show frames that the input's edit list hides")
            if progress:
                progress(tally.frames, expected)
        writer.carry(packet)
