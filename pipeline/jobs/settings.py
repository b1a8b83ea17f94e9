"""A job's settings: checked once, and picklable so that workers get the same ones."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias, TypedDict

from ..devices.backend import MEMORY_KINDS
from ..errors import UsageError, unknown
from ..filters.parser import Chain, parse_chain
from ..filters.sizes import parse_size
from ..media.reading.hwaccel import check_hwaccel
from ..media.reading.source import RawVideo
from ..media.writing.wishes import Wishes
from ..picture.arrays import plain_picture
from ..plan.merging import check_input_count
from ..plan.operation import Operation

PathName: TypeAlias = str | os.PathLike[str]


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
    further_inputs: Sequence[PathName]
    raw_size: str | None
    raw_rate: float | str | Fraction | None
    raw_format: str


@dataclass(frozen=True)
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
    further_inputs: tuple[str, ...]
    raw: RawVideo | None

    @classmethod
    def of(cls, chain: Chain, options: Options) -> "Settings":
        for name in options.keys() - Options.__annotations__.keys():
            raise unknown("option", name, Options.__annotations__)
        get = dict[str, Any](options).get
        wishes = Wishes(
            codec=get("codec"),
            crf=get("crf"),
            preset=get("preset"),
            bitrate=get("bitrate"),
            options=dict(get("encoder_options", {})),
        )
        return cls(
            parse_chain(chain), wishes, get("format"), str(get("device", "auto")),
            get("memory", "auto"), get("hwaccel", "auto"), get("tag_only", False),
            get("strict", False), get("overwrite", False), get("resume", False),
            get("segment_seconds", 10.0), tuple(map(os.fspath, get("further_inputs", ()))),
            _raw_video(options),
        )  # fmt: skip

    def __post_init__(self) -> None:
        check_hwaccel(self.hwaccel)
        check_input_count(self.operations, 1 + len(self.further_inputs))
        if self.memory not in MEMORY_KINDS:
            raise unknown("kind of memory", self.memory, MEMORY_KINDS)
        if self.tag_only and self.wishes != Wishes():
            raise UsageError("--tag-only copies the video, so it takes no encoder settings")
        if not self.segment_seconds > 0:
            raise UsageError("a segment must be longer than 0 seconds")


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
