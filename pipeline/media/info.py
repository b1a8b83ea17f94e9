"""Describes a file as a person needs it."""

import itertools
import statistics
from dataclasses import dataclass
from fractions import Fraction

import av
from av.audio.stream import AudioStream

from ..picture.description import Picture
from ..picture.extras import DOLBY_VISION, HDR10_PLUS
from ..picture.tags import HLG, PQ, TAGS, tag_name
from ..plan.merging import make_plan
from .quirks import AvStream, codec_name, fraction
from .reading.index import index_from_header
from .reading.opening import is_cover
from .reading.source import Source

_SAMPLED_PACKETS = 3000  # of the video, where no header lists the keyframes
_PLACE_TAGS = ("location", "com.apple.quicktime.location.iso6709")


@dataclass(frozen=True, kw_only=True)
class TrackInfo:
    """One track. The last two fields are for sound."""

    index: int
    kind: str
    codec: str
    language: str | None
    title: str | None
    sample_rate: int | None
    channel_layout: str | None


@dataclass(frozen=True, kw_only=True)
class VideoInfo:
    """The track that filters work on. Its size is the one that a player shows."""

    track: int
    width: int
    height: int
    stored_width: int
    stored_height: int
    rate: float
    frames: int | None
    pixel_format: str
    first_field: str | None
    full_range: bool
    matrix: str
    primaries: str
    transfer: str
    hdr: tuple[str, ...]
    keyframe_seconds: float | None
    """The usual time from one keyframe to the next. None if there is no second one."""


@dataclass(frozen=True, kw_only=True)
class ChapterInfo:
    """One chapter. Its times are in seconds."""

    start: float
    end: float
    title: str


@dataclass(frozen=True, kw_only=True)
class MediaInfo:
    """What `info` finds out about a file."""

    name: str
    container: str
    seconds: float | None
    video: VideoInfo
    tracks: tuple[TrackInfo, ...]
    date: str | None
    place: str | None
    """As ISO 6709 writes it: latitude, longitude and perhaps height."""
    timecode: str | None
    chapters: tuple[ChapterInfo, ...]
    tags: dict[str, str]


def describe(source: Source) -> MediaInfo:
    """It may read some of the source's packets."""
    metadata = source.file_metadata
    tags = {key.lower(): value for key, value in metadata.tags.items()}
    return MediaInfo(
        name=source.name,
        container=source.container.format.long_name,
        seconds=float(source.container.duration or 0) / av.time_base or source.seconds,
        tracks=tuple(map(_track, source.container.streams)),
        date=tags.get("creation_time") or tags.get("date"),
        place=next(filter(None, map(tags.get, _PLACE_TAGS)), None),
        timecode=metadata.timecode or metadata.stream_timecode,
        chapters=tuple(
            ChapterInfo(
                start=float(each["start"] * fraction(each["time_base"])),
                end=float(each["end"] * fraction(each["time_base"])),
                title=each["metadata"].get("title", ""),
            )
            for each in source.chapters
        ),
        tags=metadata.tags,
        video=_video(source),
    )


def _track(stream: AvStream) -> TrackInfo:
    sound = stream.codec_context if isinstance(stream, AudioStream) else None
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    return TrackInfo(
        index=stream.index,
        kind="cover art" if is_cover(stream) else stream.type,
        codec="timecode" if stream.type == "data" and "timecode" in tags else codec_name(stream),
        language=None if stream.language == "und" else stream.language,
        title=tags.get("title") or tags.get("name") or tags.get("filename"),
        sample_rate=sound.sample_rate if sound else None,
        channel_layout=sound.layout.name if sound else None,
    )


def _video(source: Source) -> VideoInfo:
    stored = source.properties.picture
    shown = make_plan(source.properties.to_shown(), stored).output
    # Players stretch the stored picture's width, and then turn it.
    is_turned = source.properties.orientation.transpose
    stretch = (1, 1 / shown.aspect) if is_turned else (shown.aspect, 1)
    index = index_from_header(source)
    return VideoInfo(
        track=source.video.index,
        width=round(shown.width * stretch[0]),
        height=round(shown.height * stretch[1]),
        stored_width=stored.width,
        stored_height=stored.height,
        rate=float(source.rate),
        frames=len(index.pts) if index else None,
        pixel_format=source.first_format,
        first_field=stored.first_field,
        full_range=stored.full_range,
        **{kind: tag_name(kind, getattr(stored, kind)) for kind in TAGS},
        hdr=_hdr(stored, source.properties.side_data_names),
        keyframe_seconds=_spacing(
            [each.pts for each in index.keyframes] if index else _first_keyframes(source),
            fraction(source.video.time_base),
        ),
    )


def _hdr(picture: Picture, side_data: tuple[str, ...]) -> tuple[str, ...]:
    kinds = {
        "HDR10" if picture.mastering else "PQ": picture.transfer == PQ,
        "HLG": picture.transfer == HLG,
        "HDR10+": HDR10_PLUS in side_data,
        "Dolby Vision": DOLBY_VISION in side_data,
    }
    return tuple(name for name, is_there in kinds.items() if is_there)


def _first_keyframes(source: Source) -> list[int]:
    """A stream without times has its packets' lengths added up."""
    packets = (each for each in source.packets() if each.stream_index == source.video.index)
    times, elapsed = [], 0
    for packet in itertools.islice(packets, _SAMPLED_PACKETS):
        times += [elapsed if packet.pts is None else packet.pts] * packet.is_keyframe
        elapsed += packet.duration or 0
    return times


def _spacing(times: list[int], time_base: Fraction) -> float | None:
    gaps = [later - earlier for earlier, later in itertools.pairwise(sorted(times))]
    return float(statistics.median_high(gaps) * time_base) if gaps else None
