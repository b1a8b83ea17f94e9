"""Everything about a job that is decided before its first frame is processed."""

import dataclasses
import time
from collections.abc import Iterable

import av
from av import VideoFrame

from ..devices.backend import Backend
from ..errors import Error, UsageError
from ..findings import Findings
from ..media.ffmpeg_log import log, reason
from ..media.quirks import codec_name, has_captions
from ..media.reading.hwaccel import accelerated
from ..media.reading.properties import unkept_in
from ..media.reading.source import Source
from ..media.reading.timing import has_frame_times
from ..media.writing import rehearsal
from ..media.writing.containers import Container
from ..media.writing.encoder_choice import choose_encoding
from ..media.writing.encoding import KEEPS_CAPTIONS, Encoding
from ..media.writing.writer import Layout
from ..picture.orientation import Orientation
from ..plan.merging import make_plan, merged
from ..plan.operation import Reorientation
from .inputs import Inputs
from .report import Report, Tally
from .settings import Settings


class Conversion(Inputs):
    """Inputs, and the layout of their output. Every loss that can be foreseen is named by now."""

    def __init__(
        self, name: str, container: Container, settings: Settings, findings: Findings
    ) -> None:
        super().__init__(name, settings, findings)
        self.tally = Tally()
        self.passes = 0
        self._losses: list[str] = []
        try:
            video = self._retag(container) if settings.tag_only else self._encode(container)
            self.layout, losses, notes = rehearsal.complete(Layout(self.source, container, video))
            findings.lose(*self._losses, *losses)
            findings.note(*notes)
        except BaseException:
            self.close()
            raise
        self._first_kind = self._kind_of_frames(self.source)

    @property
    def encoding(self) -> Encoding:
        assert isinstance(self.layout.video, Encoding)
        return self.layout.video

    def accelerate(self, backend: Backend, segment_frames: int | None) -> None:
        """Moves decoding to hardware where that is wanted and works."""
        name, settings = self.source.name, self.settings
        frames = segment_frames or self.source.expected_frames or 0
        other, self.tally.hwaccel, why_not = accelerated(
            self.source, frames, settings.hwaccel, backend.nvidia_gpu,
            lambda kind: Source(name, self.findings, settings.raw, kind),
        )  # fmt: skip
        self.tally.hwaccel_fallback = why_not or ""
        if why_not and settings.hwaccel != "auto":
            self.findings.warn(f"decoding in software: {why_not}")
        if other:
            self.source.stop_listening()
            self.source = self._open.enter_context(other)
            self._first_kind = self._kind_of_frames(other)

    def inspect(self, frame: VideoFrame) -> None:
        """Names the losses that only a later frame reveals."""
        if (frame.width, frame.height, frame.format.name) != self._first_kind:
            self.findings.lose(
                "the picture's size or format changes midway: "
                f"later frames are fitted inside the first one's {self.pictures[0]}"
            )
        if len(frame.side_data):
            self.findings.lose(*self._side_losses(unkept_in(frame), has_captions(frame)))

    def report(self, destination: str, segments: int = 1, reused: int = 0) -> Report:
        video, findings = self.layout.video, self.findings
        if isinstance(video, Encoding):
            picture, codec = video.picture, video.encoder
        else:
            picture, codec = self.pictures[0], codec_name(self.source.video)
        return Report(
            input=self.source.name, output=destination, container=self.layout.container.name,
            codec=codec, width=picture.width, height=picture.height,
            pixel_format=picture.format.name, passes=self.passes,
            seconds=time.perf_counter() - self.started, segments=segments, segments_reused=reused,
            losses=tuple(findings.losses), damage=tuple(findings.damage),
            warnings=tuple(findings.warnings), notes=tuple(findings.notes),
            **dataclasses.asdict(self.tally),
        )  # fmt: skip

    @staticmethod
    def _kind_of_frames(source: Source) -> tuple[int, int, str]:
        picture = source.properties.picture
        return picture.width, picture.height, source.first_format

    def _side_losses(self, unkept: Iterable[str], captions: bool) -> list[str]:
        losses = [f"the {what} is dropped" for what in unkept]
        if captions and self._encoder not in KEEPS_CAPTIONS:
            losses.append(f"the closed captions are dropped: {self._encoder} can't carry them")
        return losses

    def _encode(self, container: Container) -> Encoding:
        source = self.source
        choice = choose_encoding(
            source,
            make_plan(self.operations, *self.pictures).output,
            container,
            self.settings.wishes,
            lambda tried: rehearsal.try_header(Layout(source, container, tried)),
        )
        self.operations += choice.operations
        plan = make_plan(self.operations, *self.pictures)
        self.passes, self._encoder = plan.recipe.passes, choice.encoding.encoder
        self._losses += [*plan.losses, *choice.losses]
        self._losses += self._side_losses(source.properties.unkept, source.has_captions)
        self.findings.note(*choice.notes)
        return choice.encoding

    def _retag(self, container: Container) -> Orientation:
        turn, *others = merged(self.operations[1:])
        if others or not isinstance(turn, Reorientation):
            raise UsageError("--tag-only can flip and turn, and nothing else")
        if not (container.is_quicktime or container.name == "matroska"):
            raise UsageError(f"--tag-only needs MP4, MOV or MKV: {container.name} has no such tag")
        if not has_frame_times(self.source.video):
            raise Error(f"--tag-only can't copy {self.source.label}: its frames have no times")
        orientation = turn.orientation()
        with log.lines() as lines:
            try:
                rehearsal.try_header(Layout(self.source, container, orientation))
            except (av.FFmpegError, ValueError) as error:
                why = reason(error, lines)
                raise UsageError(f"--tag-only can't copy this video: {why}") from None
        if orientation.is_mirror:
            self.findings.warn("some players ignore a tag that mirrors, and show the old picture")
        return orientation
