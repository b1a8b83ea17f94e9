"""Checks a finished file, from any tool, against what the chain should have made."""

import dataclasses
import itertools
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Unpack

from av import VideoFrame

from ..filters.builtin.kernel import Kernel
from ..filters.builtin.program_opencl import ProgramOpenCL
from ..filters.parser import Chain
from ..filters.timeline import Enabled
from ..findings import Findings
from ..graph.wiring import Wiring, wire
from ..jobs.inputs import Inputs
from ..jobs.settings import Options, PathName, Settings
from ..media.quirks import fraction
from ..media.reading.source import RAW_SUFFIXES, RawVideo, Source, is_cover
from ..media.writing.tracks import is_rebuilt
from ..picture.description import UNSPECIFIED
from ..picture.formats import FORMATS
from ..picture.orientation import ORIENTATIONS, UPRIGHT
from ..plan.adapting import Extend, Fit
from ..plan.merging import merged
from ..plan.operation import DeviceOperation, Orient, Reorientation
from .measure import Still, psnr

_MOST_REPEATED = 3  # edge pixels that an encoder may have needed
_SHIFT_CHECK_EVERY = 25
_SYNC_SECONDS = 0.1  # more than any audio encoder's lead-in


@dataclass(frozen=True)
class Verdict:
    """True if there are no problems."""

    problems: tuple[str, ...]
    frames: int
    lowest_psnr: float

    def __bool__(self) -> bool:
        return not self.problems


def verify(
    src: PathName,
    dst: PathName,
    chain: Chain = "vflip",
    *,
    min_psnr: float = 30.0,
    tracks: bool = True,
    **options: Unpack[Options],
) -> Verdict:
    """Compares frame count, times, tracks, and each plane of each frame.

    The reference is NumPy, unless the chain has a kernel of the user's, which needs a device.
    """
    settings = Settings.of(chain, options)
    has_kernel = any(
        isinstance(each, Kernel | ProgramOpenCL) for each in _unwrapped(wire(settings.operations))
    )
    if not has_kernel:
        settings = dataclasses.replace(settings, device="numpy")
    harm = Findings(silent=True)
    with (
        Inputs(os.fspath(src), settings, Findings(file=os.fspath(src))) as inputs,
        Source(os.fspath(dst), harm, _raw_output(os.fspath(dst), inputs)) as output,
    ):
        check = _FrameCheck(inputs, output, min_psnr)
        counts = [0, 0]
        for expected, actual in itertools.zip_longest(inputs.processed(), output.frames()):
            if expected is not None and actual is not None:
                check.compare(counts[0], expected.as_video(), actual)
            counts = [counts[0] + (expected is not None), counts[1] + (actual is not None)]
        problems = [
            *check.problems.values(),
            *(text.replace("input", "output", 1) for text in harm.damage),
        ]
        if counts[0] != counts[1]:
            problems.insert(0, f"the output has {counts[1]} frames, and should have {counts[0]}")
        if tracks:
            problems += _track_problems(inputs.source, output, check.expected_start)
    return Verdict(tuple(problems), counts[1], check.lowest)


def _unwrapped(wiring: Wiring) -> list[DeviceOperation]:
    return [each.operation if isinstance(each, Enabled) else each for each in wiring.on_device]


class _FrameCheck:
    """Keeps the first problem of each kind."""

    def __init__(self, inputs: Inputs, output: Source, min_psnr: float) -> None:
        self.problems: dict[str, str] = {}
        self.lowest = math.inf
        self._inputs, self._output, self._min_psnr = inputs, output, min_psnr
        self._planned = inputs.wiring.describe(inputs.streams).output.picture
        self._starts: list[float] = []

    @property
    def expected_start(self) -> float:
        return self._starts[0] if self._starts else 0.0

    def compare(self, number: int, expected: VideoFrame, actual: VideoFrame) -> None:
        self._compare_times(number, expected, actual)
        if "picture" in self.problems:
            return
        shown = self._output.properties
        got = Still.of(actual, shown.picture)
        if shown.orientation != UPRIGHT:
            got = got.through(Orient(shown.orientation))
        wanted = Still.of(expected, self._planned)
        scores = _scores(wanted, got)
        self.lowest = min([self.lowest, *scores.values()])
        if not scores:
            problem = f"is {got.picture}, and should be {wanted.picture}"
        elif bad := [name for name, score in scores.items() if not score >= self._min_psnr]:
            score = scores[bad[0]]
            problem = f"has {score:.1f} dB in plane {bad[0]}, under {self._min_psnr:g} dB"
        elif number % _SHIFT_CHECK_EVERY == 0 and _shift(wanted, got):
            problem = "is out of place"  # smooth footage passes the threshold even so
        else:
            return
        hint = self._other_orientation(wanted, got) or _shift(wanted, got) or _swap(wanted, got)
        self.problems["picture"] = f"frame {number} {problem}" + (f"; {hint}" if hint else "")

    def _compare_times(self, number: int, expected: VideoFrame, actual: VideoFrame) -> None:
        pair = expected, actual
        times = [frame.time or 0.0 for frame in pair]
        self._starts = self._starts or times
        due, found = (time - start for time, start in zip(times, self._starts, strict=True))
        slack = max(fraction(frame.time_base) for frame in pair) / 2 + 0.001
        if abs(due - found) > slack:
            self.problems.setdefault(
                "time", f"frame {number} comes at {found:.3f} s, and should at {due:.3f} s"
            )

    def _other_orientation(self, wanted: Still, got: Still) -> str | None:
        asked, *others = merged([Orient(), *self._inputs.wiring.on_device])
        for name, orientation in ORIENTATIONS.items():
            scores = _scores(wanted.through(Orient(orientation)), got)
            if orientation != UPRIGHT and scores and min(scores.values()) >= self._min_psnr:
                if others or self._inputs.wiring.has_ffmpeg or not isinstance(asked, Reorientation):
                    return f"it would match with {name} after the chain"
                whole = asked.orientation().then(orientation)
                return f"it would match {next(k for k, v in ORIENTATIONS.items() if v == whole)}"
        return None


def _like(wanted: Still, got: Still) -> Still | None:
    """The reference in the output's format and size, as an encoder may have needed it."""
    old, new = wanted.picture, got.picture
    extra = new.width - old.width, new.height - old.height
    is_padded = all(0 <= pixels <= _MOST_REPEATED for pixels in extra)
    is_enlarged = (new.width, new.height) == (max(old.width, 16), max(old.height, 16))
    loses_colour = (old.format.has_chroma or old.format.is_rgb) and len(new.format.components) < 3
    if loses_colour or not (is_padded or is_enlarged):
        return None
    is_untagged = UNSPECIFIED in (old.matrix, new.matrix) and old.format.is_rgb == new.format.is_rgb
    like = dataclasses.replace(
        old,
        format=new.format,
        full_range=new.full_range,
        matrix=old.matrix if is_untagged else new.matrix,
    )
    if like == old and not any(extra):
        return wanted
    return wanted.through(Fit(like), Extend(new.width, new.height))


def _scores(wanted: Still, got: Still) -> dict[str, float]:
    """Each component's PSNR. Empty if the pictures can't be compared."""
    if not (like := _like(wanted, got)):
        return {}
    actual, peak = got.components(), got.picture.format.peak
    return {name: psnr(samples, actual[name], peak) for name, samples in like.components().items()}


def _shift(wanted: Still, got: Still) -> str | None:
    if not (like := _like(wanted, got)) or min(got.picture.width, got.picture.height) < 8:
        return None
    expected, actual = (next(iter(still.components().values())) for still in (like, got))
    height, width = actual.shape

    def score(down: int, right: int) -> float:
        moved = actual[1 + down : height - 1 + down, 1 + right : width - 1 + right]
        return psnr(expected[1:-1, 1:-1], moved, got.picture.format.peak)

    moves = {
        "a row down": (1, 0),
        "a row up": (-1, 0),
        "a column right": (0, 1),
        "a column left": (0, -1),
    }
    best = max(moves, key=lambda name: score(*moves[name]))
    return f"the picture has moved {best}" if score(*moves[best]) > score(0, 0) + 2 else None


def _swap(wanted: Still, got: Still) -> str | None:
    if not (like := _like(wanted, got)) or not got.picture.format.has_chroma:
        return None
    u, actual = like.components()["U"], got.components()
    return "U and V are swapped" if psnr(u, actual["V"], 1) > psnr(u, actual["U"], 1) + 6 else None


def _raw_output(name: str, inputs: Inputs) -> RawVideo | None:
    if not name.lower().endswith(RAW_SUFFIXES):
        return None
    picture, clock = inputs.wiring.describe(inputs.streams).output
    form = FORMATS["nv12"] if name.lower().endswith(".nv12") else picture.format
    return RawVideo(dataclasses.replace(picture, format=form), clock.rate)


def _track_problems(given: Source, made: Source, expected_start: float) -> Iterator[str]:
    def census(source: Source) -> Counter[str]:
        return Counter(
            "cover art" if is_cover(stream) else stream.type
            for stream in source.container.streams
            if not is_rebuilt(stream, source)
        )

    def sound_delay(source: Source, picture_start: float) -> float | None:
        sound = source.sound_start
        return None if sound is None else float(sound) - picture_start

    had, has = census(given), census(made)
    for kind in had - has:
        yield f"the output has {has[kind]} {kind} track(s), and the input {had[kind]}"
    before, after = sound_delay(given, expected_start), sound_delay(made, float(made.picture_start))
    if before is not None and after is not None and abs(after - before) > _SYNC_SECONDS:
        yield f"the sound has moved by {after - before:+.2f} s against the picture"
