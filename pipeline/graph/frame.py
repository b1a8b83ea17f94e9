"""A frame on its way through a chain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from av import VideoFrame

from ..devices.backend import Work
from ..errors import UsageError
from ..media.av_frames import converted, new_frame, picture_of, regions_of
from ..media.filtering import Labeller
from ..media.frame_notes import NO_NOTES, FrameNotes
from ..picture.description import Clock, Picture, Stream
from ..picture.memory import Region


@dataclass(slots=True, kw_only=True)
class Frame:
    """Its pixels are in `regions`, on the host or in OpenCL buffers, or else in `video`. They are
    ready when `work` is done."""

    picture: Picture
    clock: Clock
    index: int
    time: float  # in seconds
    video: VideoFrame | None = None  # arrays and surfaces have none
    regions: Sequence[Region] = ()
    work: Work | None = None
    packing: str | None = None  # the format that it came in, if a device had to have another
    notes: FrameNotes = NO_NOTES
    is_from_a_device: bool = False  # so `video` doesn't state its fields

    @classmethod
    def of(cls, video: VideoFrame, stream: Stream, index: int) -> Self:
        """`stream` has what a frame doesn't say of itself."""
        picture = picture_of(video, stream.picture)
        return cls(
            picture=picture, clock=stream.clock, index=index, time=video.time or 0.0, video=video
        )

    @property
    def stream(self) -> Stream:
        return Stream(self.picture, self.clock)

    @property
    def seconds(self) -> float:
        """How long it is shown."""
        if self.video and self.video.duration > 0:
            return self.video.duration * float(self.clock.tick)
        return float(1 / self.clock.rate)

    @property
    def is_bottom_up(self) -> bool:
        return bool(self.video and self.video.planes[0].line_size < 0)

    def wait(self) -> Self:
        if self.work:
            self.work.wait()
        return self

    def planes_as(self, picture: Picture) -> Sequence[Region]:
        """For a plan, which may want a palette or packed bits unpacked."""
        self.wait()
        if self.video:
            return regions_of(converted(self.video, picture.format.name), picture)
        if picture.format != self.picture.format:
            raise UsageError(f"{self.picture.format.name} can only be flipped, turned and cropped")
        return self.regions

    def as_video(self) -> VideoFrame:
        """In the picture's own format."""
        self.wait()
        if self.video:
            return converted(self.video, self.picture.format.name)
        video = new_frame(self.picture)
        pairs = zip(regions_of(video, self.picture), self.regions, strict=True)
        for (target, source), plane in zip(pairs, self.picture.planes, strict=True):
            target.rows(plane)[:] = source.rows(plane)
        return video

    def repacked(self) -> VideoFrame:
        """In the format that it came in, unless the chain chose another."""
        video = self.wait().video or self.as_video()
        return converted(video, self.packing) if self.packing else video

    def repeated_at(self, time: float) -> Self:
        """The next frame, with the same pixels."""
        video = self.as_video()
        copy = Labeller(video, self.picture, keeps_fields=True).labelled(video)
        copy.pts = max(round(time / self.clock.tick), (video.pts or 0) + 1)
        return replace(self, video=copy, index=self.index + 1, time=copy.time or time)
