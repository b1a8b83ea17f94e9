"""An open decoder that finds frames by their numbers, and decodes no more than it must."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator

from av import VideoFrame

from ..errors import Error
from ..graph.frame import Frame
from ..media.av_frames import checksum, picture_of
from ..media.codecs.extradata import has_several_headers
from ..media.quirks import format_name
from ..media.reading.bare_decoder import BareDecoder
from ..media.reading.index import (
    FROM_THE_TOP,
    FrameTable,
    Start,
    counted_table,
    indexed_table,
    listed_table,
)
from ..media.reading.source import Source, Window

_WORTH_A_SEEK = 8  # frames


class FrameSeeker:
    """Not thread-safe."""

    def __init__(self, open_source: Callable[[], Source], gives_damaged_frames: bool) -> None:
        self._open_source, self._gives_damaged_frames = open_source, gives_damaged_frames
        self.source = open_source()
        self.stream, self._is_fresh = self.source.stream, True
        self._frames: Iterator[VideoFrame] | None = None
        self._next = 0
        self._bare: BareDecoder | None = None
        self._is_plain = (
            self.source.is_on_cuda
            and self._lands_exactly
            and not has_several_headers(self.source.track_box)
        )

    @property
    def _lands_exactly(self) -> bool:
        """When it seeks. Other demuxers are given room to miss."""
        return bool(self.source.container.format.name.startswith(("mov,", "matroska")))

    def list_frames(self) -> FrameTable | None:
        return indexed_table(self._fresh_source()) or listed_table(self._from_the_top())

    def count_frames(self) -> FrameTable:
        self._is_plain = False
        return counted_table(self._from_the_top())

    def all_frames(self) -> Iterator[Frame]:
        for index, video in enumerate(self._from_the_top().frames()):
            yield self._checked(video, index)

    def frames(self, table: FrameTable, wanted: Iterable[int]) -> Iterator[Frame]:
        """`wanted` rises."""
        picture, clock = self.stream
        time_base, last_kind = float(clock.time_base), None
        for index in wanted:
            if not (self._is_plain and (video := self._find_quickly(table, index))):
                yield self._checked(self._find(table, index), index)
                continue
            kind = (
                video.width,
                video.height,
                format_name(video),
                video.colorspace,
                video.color_range,
            )
            if kind != last_kind:
                picture, last_kind = picture_of(video, self.stream.picture), kind
            yield Frame(
                picture=picture,
                clock=clock,
                index=index,
                time=table.pts[index] * time_base,
                video=video,
            )

    def close(self) -> None:
        self._frames = self._bare = None
        self.source.close()

    def _checked(self, video: VideoFrame, index: int) -> Frame:
        frame = Frame.decoded(video, self.stream, index)
        if frame.notes.is_damaged and not self._gives_damaged_frames:
            raise Error(
                f"frame {index} of {self.source.name} is damaged, or was predicted from a frame "
                "that is; strict=False gives it all the same"
            )
        return frame

    def _find_quickly(self, table: FrameTable, index: int) -> VideoFrame | None:
        """None, from then on, as soon as anything is unusual."""
        if self._bare is None or self._next != index:
            start = table.starts[table.start_before(index)]
            is_near = self._bare and start.frame - _WORTH_A_SEEK <= self._next <= index
            self._bare = self._bare or self.source.bare_decoder()
            self._frames, self._is_fresh = None, False
            if not is_near:
                self._bare.start_at(start.pts)
        video, self._next = self._bare.frame_at(table.pts[index]), index + 1
        if video is None:
            self._is_plain, self._bare = False, None
        return video

    def _find(self, table: FrameTable, index: int) -> VideoFrame:
        place = table.start_before(index)
        is_near = self._frames and table.starts[place].frame - _WORTH_A_SEEK <= self._next <= index
        if is_near and (video := self._read_on(table, index)):
            return video
        # A keyframe may be one in name only, and seeking may land late.
        for start in dict.fromkeys(
            [table.starts[place], table.starts[max(place - 1, 0)], FROM_THE_TOP]
        ):
            self._go_to(table, start)
            if video := self._read_on(table, index):
                return video
        self._frames = None
        seconds = float(table.pts[index] * self.stream.clock.time_base)
        raise Error(
            f"frame {index} of {self.source.name}, at {seconds:.3f} s, is damaged and can't be "
            "decoded"
        )

    def _read_on(self, table: FrameTable, index: int) -> VideoFrame | None:
        for video in self._frames or ():
            if table.checksums:
                found = self._next
            else:
                found = bisect.bisect_right(table.pts, video.pts or 0) - 1
            self._next = found + 1
            if found > index:
                break
            if found == index and table.checksums and checksum(video) == table.checksums[index]:
                video.pts = table.pts[index]
                return video
            if found == index and not table.checksums and video.pts == table.pts[index]:
                return video
        return None

    def _go_to(self, table: FrameTable, start: Start) -> None:
        self._next = start.frame
        if start == FROM_THE_TOP or (self._is_fresh and not start.frame):
            self._frames = self._from_the_top().frames()
        elif table.checksums:
            source = self._from_the_top()
            source.skip_packets(start.place)
            self._frames = itertools.dropwhile(lambda video: not video.key_frame, source.frames())
        else:
            earlier = table.starts[max(table.start_before(start.frame) - 1, 0)]
            self._is_fresh = False
            self._frames = self.source.frames(
                Window(start=start.pts, seek_to=start.pts if self._lands_exactly else earlier.place)
            )

    def _from_the_top(self) -> Source:
        """For reading."""
        source, self._is_fresh = self._fresh_source(), False
        return source

    def _fresh_source(self) -> Source:
        if not self._is_fresh:
            self.close()
            self.source, self._is_fresh = self._open_source(), True
        return self.source
