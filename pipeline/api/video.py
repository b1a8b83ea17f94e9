"""A file's frames as arrays, for feeding a model."""

import bisect
import operator
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ..arguments import WHOLE_NUMBER, check_kind, check_optional
from ..errors import Error, NoSuchFrameError, UsageError, unknown
from ..filters.parser import Chain
from ..findings import Findings
from ..graph.untrusted import read_chain
from ..media.origins import Readable
from ..media.reading.index import FrameIndex
from ..media.sequences import local_origin
from ..picture.orientation import Orientation
from ..reader.frame_arrays import copy_frames, in_batches
from ..reader.open_video import OpenVideo
from ..reader.request import Augmentation, ReaderSettings, tensor_for

_SAME_TIME = 1e-6  # seconds
_FRAMES_AT_ONCE = 4  # when iterating


class Video:
    """Frames by index, slice, list or time, and in batches: upright, through the chain, and in RGB.

    `dtype` is uint8, float16 or float32. Floats run from 0 to 1, and then become (value - mean) /
    std. With `into="cuda"`, results are DLPack arrays on the GPU. They are the caller's, and
    outlive the video. It can be pickled and shared between threads. `decoders` sets how many pieces
    of the file are decoded at once. A damaged frame is an error, unless `strict` is False; if it
    is True, so is any damage in the file. With `trusted=False`, a chain's text may load no code
    and open no file.
    """

    def __init__(
        self,
        src: Readable,
        chain: Chain = "null",
        *,
        layout: Literal["HWC", "CHW"] = "HWC",
        dtype: object = "uint8",
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        into: Literal["numpy", "cuda"] = "numpy",
        device: str | int = "auto",
        hwaccel: Literal["auto", "cuda", "none"] = "auto",
        decoders: int | None = None,
        strict: bool | None = None,
        trusted: bool = True,
    ) -> None:
        for kind, name, known in [
            ("value of into", into, ["numpy", "cuda"]),
            ("kind of hardware decoding", hwaccel, ["auto", "cuda", "none"]),
        ]:
            if name not in known:
                raise unknown(kind, str(name), known)
        check_optional(WHOLE_NUMBER, decoders=decoders)
        if decoders is not None and decoders < 1:
            raise UsageError("decoders must be at least 1")
        origin = local_origin(src, trusted=trusted)
        if not origin.can_reread:
            raise UsageError(f"{origin.name} can't be read twice; give its bytes instead")
        operations = read_chain(chain, trusted)
        settings = ReaderSettings(
            origin=origin,
            operations=operations,
            tensor=tensor_for(layout, dtype, mean, std, operations),
            is_into_cuda=into == "cuda",
            device=str(device),
            hwaccel=hwaccel,
            decoders=decoders,
            strict=strict,
        )
        self.__setstate__((settings, None))
        self._opened()

    @property
    def times(self) -> NDArray[np.float64]:
        """When each frame is shown, in seconds from the file's start."""
        video = self._opened()
        times: NDArray[np.float64] = np.array(video.times) - float(video.stream.clock.origin)
        return times.round(9)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one frame."""
        return self._opened().shape

    @property
    def damage(self) -> tuple[str, ...]:
        """What has been found wrong with the file so far."""
        return tuple(self._findings.damage)

    @property
    def fallback(self) -> str:
        """Why frames go through the host, though the GPU was asked for. Empty if they don't."""
        settings = self._settings
        return (
            self._opened().why_on_the_host
            if settings.is_into_cuda or settings.hwaccel == "cuda"
            else ""
        )

    def __len__(self) -> int:
        return self._opened().frame_count

    def __getitem__(self, which: SupportsIndex | slice | Iterable[int]) -> Any:
        if isinstance(which, tuple):
            raise UsageError(
                "a video has one index, for frames; write video[0][10] for a row of a frame, or "
                "video[[0, 10]] for two frames"
            )
        return self.get(which)

    def __iter__(self) -> Iterator[Any]:
        for stack in self._opened().stacks(_FRAMES_AT_ONCE):
            yield from (stack[number] for number in range(len(stack)))

    def get(
        self,
        which: SupportsIndex | slice | Iterable[int],
        *,
        crop: tuple[int, int, int, int] | None = None,
        hflip: bool = False,
        vflip: bool = False,
    ) -> Any:
        """Like indexing. `crop` is (x, y, width, height) in the upright picture, and is taken
        before the chain. The flips come after it."""
        if crop is not None:
            if not (
                isinstance(crop, Sequence)
                and len(crop) == 4
                and all(hasattr(each, "__index__") for each in crop)
            ):
                raise UsageError(
                    f"crop is four whole numbers: x, y, width and height, not {crop!r}"
                )
            x, y, width, height = map(operator.index, crop)
            crop = x, y, width, height
        augmentation = Augmentation(crop, Orientation(hflip=bool(hflip), vflip=bool(vflip)))
        video, (indices, is_one) = self._opened(), self._indices(which)
        rising = sorted(set(indices))
        stack = video.read(rising, augmentation)
        if rising == indices:
            return stack[0] if is_one else stack
        result = video.new_stack(len(indices), stack.shape[1:])
        for place, index in enumerate(indices):
            found = bisect.bisect_left(rising, index)
            copy_frames(stack[found : found + 1], result[place : place + 1])
        return result

    def at(self, seconds: float | Iterable[float]) -> Any:
        """The frames that are shown at these times, on the scale of `times`. An earlier time than
        the first frame's gives that."""
        video = self._opened()
        try:
            wanted = np.array(list(seconds) if isinstance(seconds, Iterator) else seconds, float)
        except (TypeError, ValueError):
            raise UsageError(f"times are numbers of seconds, not {seconds!r:.60}") from None
        times, clock = self.times, video.stream.clock
        end = max(times[-1] + float(1 / clock.rate), video.stated_end - float(clock.origin))
        if not np.all((min(times[0], 0) <= wanted) & (wanted < end + _SAME_TIME)):
            raise NoSuchFrameError(f"the video runs from {times[0]:.3f} s to {end:.3f} s")
        # Matroska rounds times to a millisecond, and the caller's may have been float32.
        slack = (
            _SAME_TIME + min(float(clock.time_base), 0.001) / 2 + wanted * np.finfo(np.float32).eps
        )
        return self.get(np.maximum(np.searchsorted(times, wanted + slack) - 1, 0).tolist())

    def batches(self, size: int) -> Iterator[Any]:
        """All the frames in order. The last batch may be shorter."""
        check_kind(WHOLE_NUMBER, size=size)
        if size < 1:
            raise UsageError("a batch has at least one frame")
        video = self._opened()
        return in_batches(video.stacks(size), size, video.new_stack)

    def close(self) -> None:
        self._is_closed = True
        if self._video and self._process == os.getpid():
            self._video.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[ReaderSettings, FrameIndex | None]:
        return self._settings, self._video.frame_index if self._video else self._frame_index

    def __setstate__(self, state: tuple[ReaderSettings, FrameIndex | None]) -> None:
        self._settings, self._frame_index = state
        self._findings = Findings(
            file=self._settings.origin.name, refuses_damage=bool(self._settings.strict)
        )
        self._video: OpenVideo | None = None
        self._process, self._is_closed = os.getpid(), False

    def _opened(self) -> OpenVideo:
        if self._is_closed:
            raise Error("the video is closed")
        if self._video is None or self._process != os.getpid():
            frame_index = self.__getstate__()[1]
            self._video, self._process = (
                OpenVideo(self._settings, self._findings, frame_index),
                os.getpid(),
            )
        return self._video

    def _indices(self, which: Any) -> tuple[list[int], bool]:
        """And whether a single frame is meant."""
        count = len(self)
        if isinstance(which, slice):
            return list(range(count)[which]), False
        which = which.tolist() if hasattr(which, "tolist") else which
        is_one = not isinstance(which, Iterable)
        given = [which] if is_one else list(which)
        if given and all(isinstance(each, bool | np.bool_) for each in given):
            if is_one or len(given) != count:
                raise NoSuchFrameError(f"a mask needs a boolean for each of the {count} frames")
            return np.flatnonzero(given).tolist(), False
        try:
            indices = [operator.index(each) for each in given]
        except TypeError:
            raise UsageError(f"frames are picked by whole numbers, not {which!r:.60}") from None
        if outside := [index for index in indices if not -count <= index < count]:
            raise NoSuchFrameError(f"there is no frame {outside[0]}: the video has {count}")
        return [index % count for index in indices], is_one
