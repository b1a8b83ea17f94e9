"""Decides where a video is cut into segments, and which frames each must then have."""

import bisect
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..errors import Error
from ..media.quirks import AnyPacket, fraction
from ..media.reading.source import PtsRange, Source
from ..media.reading.timing import has_frame_times
from .render import Part


class CannotCutError(Exception):
    """The message says why the input has to run as one piece."""


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A frame belongs to the segment in which it is shown, wherever it is stored."""

    part: Part
    first_index: int
    times_digest: str
    content_sum: int  # of its video packets
    seconds: float

    @property
    def frames(self) -> int:
        """Of the input."""
        return self.part.frames


class ContentDigest:
    """Of all of an input's packets."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._digest = hashlib.sha256(source.video.codec_context.extradata or b"")

    def packets(self) -> Iterator[AnyPacket]:
        for packet in self._source.packets():
            self._digest.update(f"{packet.stream_index} {packet.pts} ".encode())
            self._digest.update(packet)
            yield packet

    def __str__(self) -> str:
        return self._digest.hexdigest()


def input_changed(name: str) -> Error:
    return Error(f"{name} changed while the job ran; nothing of the two versions was mixed")


def digest_of_times(times: Iterable[int]) -> str:
    return hashlib.sha256(",".join(map(str, times)).encode()).hexdigest()


def plan_segments(
    source: Source, longest_seconds: float, preroll: int | None
) -> tuple[list[Segment], str]:
    """The segments, and a digest of the input. Reads the whole file and decodes nothing.

    With a `preroll`, each is fed that many earlier frames, and as many later ones as it needs.
    """
    if not has_frame_times(source.video):
        raise CannotCutError("its frames have no times to cut at")
    content = ContentDigest(source)
    shown: Counter[int] = Counter()  # the sum of the checksums of the packets of each time
    keyframes: dict[int, int] = {}
    latest = None
    for packet in content.packets():
        if packet.stream_index == source.video.index and not packet.is_discard:
            if packet.pts is None:
                raise CannotCutError("some of its frames have no times")
            if packet.pts in shown and packet.pts != latest:
                raise CannotCutError("some of its frames have the same time")
            latest = packet.pts
            if source.shows(packet):
                shown[packet.pts] += zlib.crc32(packet)
                if packet.is_keyframe:
                    keyframes[packet.pts] = packet.pts if packet.dts is None else packet.dts
    if source.timestamps.jumps:
        raise CannotCutError("its clock jumps")
    if not shown:
        raise CannotCutError("its packets' times are not its frames' times")
    times, time_base = sorted(shown), fraction(source.video.time_base)
    starts = sorted({times[0], *keyframes})
    if len(starts) == 1 and (times[-1] - times[0]) * time_base > longest_seconds:
        raise CannotCutError("it has only one keyframe")

    cuts = [times[0]]
    for keyframe, following in zip(starts[1:], [*starts[2:], times[-1] + 1], strict=False):
        if (following - cuts[-1]) * time_base > longest_seconds:
            cuts.append(keyframe)
    segments = []
    for start, end in zip(cuts, [*cuts[1:], None], strict=True):
        first = bisect.bisect_left(times, start)
        own = times[first : None if end is None else bisect.bisect_left(times, end)]
        first_fed = max(first - (preroll or 0), 0)
        keyframe = bisect.bisect_right(starts, times[first_fed]) - 1
        if starts[keyframe] not in keyframes:  # an excerpt's start, which only opening it finds
            first_fed = 0
        earlier = starts[max(keyframe - 1, 0)]  # seeking can be inexact
        feed = PtsRange(
            start=times[first_fed] if first_fed else None,
            end=end if preroll is None else None,
            seek_to=keyframes.get(earlier, earlier),
            keyframe=starts[keyframe],
        )
        part = Part(
            window=PtsRange(start if first else None, end),
            feed=feed,
            first_index=first_fed,
            frames=len(own),
        )
        seconds = float((own[-1] - own[0]) * time_base)
        segments.append(
            Segment(
                part=part,
                first_index=first,
                times_digest=digest_of_times(own),
                content_sum=sum(shown[time] for time in own),
                seconds=seconds,
            )
        )
    return segments, str(content)
