"""A job's settings: checked once, and picklable so that workers get the same ones."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypedDict

from ..arguments import (
    NUMBER,
    NUMBER_OR_TEXT,
    PATH,
    TEXT,
    WHOLE_NUMBER,
    Kind,
    check_kind,
    check_optional,
)
from ..devices.backend import MEMORY_KINDS
from ..errors import UsageError, unknown
from ..filters.ffmpeg_filter import FFmpegFilter
from ..filters.parser import Chain
from ..filters.sizes import parse_size
from ..graph.trust import read_chain
from ..graph.wiring import for_inputs, wire
from ..media.origins import PathName
from ..media.reading.hwaccel import check_hwaccel
from ..media.reading.source import RawVideo
from ..media.writing.wishes import Wishes
from ..picture.arrays import plain_picture
from ..plan.operation import Operation


class Options(TypedDict, total=False):
    """The keyword arguments of `transcode` and `batch`. Each is the flag of the same name."""

    codec: str | None
    crf: float | None
    preset: str | None
    bitrate: int | str | None
    encoder_options: Mapping[str, str]
    format: str | None
    device: str | int
    memory: str
    hwaccel: str
    tag_only: bool
    strict: bool
    overwrite: bool
    resume: bool
    segment_seconds: float
    pieces: int | None
    further_inputs: Sequence[PathName]
    raw_size: str | None
    raw_rate: float | str | Fraction | None
    raw_format: str
    trusted: bool


_KINDS = {
    **dict.fromkeys(("codec", "format", "memory", "hwaccel", "raw_size", "raw_format"), TEXT),
    **dict.fromkeys(("preset", "bitrate", "device", "raw_rate"), NUMBER_OR_TEXT),
    **dict.fromkeys(("crf", "segment_seconds"), NUMBER),
    "pieces": WHOLE_NUMBER,
    "encoder_options": Kind("a mapping", (Mapping, list)),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    operations: tuple[Operation, ...]
    wishes: Wishes
    format: str | None
    device: str
    memory: str
    hwaccel: str
    tag_only: bool
    strict: bool
    overwrite: bool
    resume: bool
    segment_seconds: float
    pieces: int | None
    further_inputs: tuple[str, ...]
    raw: RawVideo | None

    @classmethod
    def of(cls, chain: Chain, options: Options) -> "Settings":
        if strangers := options.keys() - Options.__annotations__.keys():
            raise unknown("option", min(strangers), Options.__annotations__)
        _check_kinds(options)
        wishes = Wishes(
            codec=options.get("codec"),
            crf=options.get("crf"),
            preset=options.get("preset"),
            bitrate=options.get("bitrate"),
            options=dict(options.get("encoder_options", {})),
        )
        further_inputs = tuple(os.fspath(name) for name in options.get("further_inputs", ()))
        return cls(
            operations=for_inputs(
                read_chain(chain, options.get("trusted", True)), 1 + len(further_inputs)
            ),
            wishes=wishes,
            format=options.get("format"),
            device=str(options.get("device", "auto")),
            memory=options.get("memory", "auto"),
            hwaccel=options.get("hwaccel", "auto"),
            tag_only=options.get("tag_only", False),
            strict=options.get("strict", False),
            overwrite=options.get("overwrite", False),
            resume=options.get("resume", False),
            segment_seconds=options.get("segment_seconds", 10.0),
            pieces=options.get("pieces"),
            further_inputs=further_inputs,
            raw=_raw_video(options),
        )

    @property
    def needs_a_backend(self) -> bool:
        """A chain of FFmpeg's filters alone opens one only if a frame has to be converted."""
        only_ffmpeg = all(isinstance(operation, FFmpegFilter) for operation in self.operations)
        return not (self.tag_only or (self.operations and only_ffmpeg))

    def for_workers(self) -> "Settings":
        """They may work in another folder."""
        return replace(self, further_inputs=tuple(map(os.path.abspath, self.further_inputs)))

    def why_not_for_processes(self) -> str | None:
        import pickle

        try:
            pickle.dumps(self.operations)
        except (pickle.PickleError, AttributeError, TypeError) as error:
            return f"its function can't be pickled for workers ({error})"
        return None

    def __post_init__(self) -> None:
        check_hwaccel(self.hwaccel)
        wire(self.operations).check_input_count(1 + len(self.further_inputs))
        if self.memory not in MEMORY_KINDS:
            raise unknown("kind of memory", self.memory, MEMORY_KINDS)
        if self.tag_only and self.wishes != Wishes():
            raise UsageError("--tag-only copies the video, so it takes no encoder settings")
        if self.pieces is not None and not 1 <= self.pieces <= 64:
            raise UsageError(f"pieces must be between 1 and 64, not {self.pieces}")
        if not self.segment_seconds > 0:
            raise UsageError("a segment must be longer than 0 seconds")


def _check_kinds(options: Mapping[str, object]) -> None:
    for name, value in options.items():
        if name in _KINDS:
            may_be_none = "None" in str(Options.__annotations__[name])
            (check_optional if may_be_none else check_kind)(_KINDS[name], **{name: value})
    further = options.get("further_inputs", ())
    if isinstance(further, str) or not isinstance(further, Collection):
        raise UsageError(f"further_inputs must be a list of paths, not {further!r}")
    for path in further:
        check_kind(PATH, further_inputs=path)


def check_controls(progress: object, jobs: object, executor: object, cancel: object) -> None:
    """The arguments that `transcode` and `batch` have besides their options."""
    check_kind(WHOLE_NUMBER, jobs=jobs)
    for name, value, method in [
        ("progress", progress, "__call__"),
        ("executor", executor, "submit"),
        ("cancel", cancel, "is_set"),
    ]:
        if value is not None and not hasattr(value, method):
            raise UsageError(f"{name} can't be {value!r:.60}, which has no {method}")


def _raw_video(options: Options) -> RawVideo | None:
    size, rate = options.get("raw_size"), options.get("raw_rate")
    if size is None and rate is None:
        return None
    if size is None or rate is None:
        raise UsageError("raw frames need both --raw-size and --raw-rate")
    try:
        exact = Fraction(rate).limit_denominator(1001)
    except (ValueError, ArithmeticError):
        exact = Fraction(0)
    if not 0 < exact <= 1000:
        raise UsageError(f"a frame rate is like 25 or 30000/1001, up to 1000, not {rate!r}")
    return RawVideo(plain_picture(*parse_size(size), options.get("raw_format", "nv12")), exact)
