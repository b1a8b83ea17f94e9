"""Operations as frozen values. Their fields are the arguments of FFmpeg's filters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ..errors import UsageError, unknown
from .formats import PixelFormat, pixel_format
from .orientation import ORIENTATIONS, UPRIGHT, Orientation
from .picture import Picture
from .planner import Canvas


class Operation(ABC):
    """One link of a chain."""

    @abstractmethod
    def apply(self, canvas: Canvas) -> None: ...

    @property
    def input_count(self) -> int:
        return 1


class Reorientation(Operation):
    """A flip or a turn."""

    @abstractmethod
    def orientation(self) -> Orientation: ...

    def apply(self, canvas: Canvas) -> None:
        canvas.orient(self.orientation())


@dataclass(frozen=True)
class Orient(Reorientation):
    value: Orientation = UPRIGHT

    def orientation(self) -> Orientation:
        return self.value


@dataclass(frozen=True)
class VFlip(Reorientation):
    """Top and bottom change places."""

    def orientation(self) -> Orientation:
        return ORIENTATIONS["vflip"]


@dataclass(frozen=True)
class HFlip(Reorientation):
    """Left and right change places."""

    def orientation(self) -> Orientation:
        return ORIENTATIONS["hflip"]


@dataclass(frozen=True)
class Rotate(Reorientation):
    """Turns clockwise by a multiple of 90 degrees."""

    degrees: int | str

    def __post_init__(self) -> None:
        self.orientation()

    def orientation(self) -> Orientation:
        turns = {str(degrees): degrees % 360 for degrees in range(-360, 361, 90)}
        if str(self.degrees) not in turns:
            raise UsageError(f"rotate takes 90, 180 or 270 degrees, not {self.degrees!r}")
        return ORIENTATIONS.get(f"rotate={turns[str(self.degrees)]}", UPRIGHT)


_DIRECTIONS = {
    "cclock_flip": "transpose=0", "clock": "rotate=90", "cclock": "rotate=270",
    "clock_flip": "transpose=3",
}  # fmt: skip
_DIRECTIONS |= {str(number): chain for number, chain in enumerate(_DIRECTIONS.values())}


@dataclass(frozen=True)
class Transpose(Reorientation):
    """Swaps the axes: 0 or cclock_flip, 1 or clock, 2 or cclock, 3 or clock_flip."""

    dir: int | str = 0

    def __post_init__(self) -> None:
        if str(self.dir) not in _DIRECTIONS:
            raise unknown("transpose direction", str(self.dir), _DIRECTIONS)

    def orientation(self) -> Orientation:
        return ORIENTATIONS[_DIRECTIONS[str(self.dir)]]


@dataclass(frozen=True)
class Format(Operation):
    """Converts to a pixel format. Given several, joined by |, it prefers the current one."""

    pix_fmts: str

    def __post_init__(self) -> None:
        self._choices()

    def _choices(self) -> list[PixelFormat]:
        return [pixel_format(name) for name in self.pix_fmts.split("|")]

    def apply(self, canvas: Canvas) -> None:
        choices = self._choices()
        if canvas.picture.format not in choices:
            canvas.convert(choices[0])


@dataclass(frozen=True)
class Extend(Operation):
    """Repeats the right and bottom edges up to a size that an encoder accepts."""

    width: int
    height: int

    def apply(self, canvas: Canvas) -> None:
        canvas.extend(self.width, self.height)


@dataclass(frozen=True)
class Fit(Operation):
    """Makes a frame match an earlier one: converted, scaled to fit inside it, and centred."""

    earlier: Picture

    def apply(self, canvas: Canvas) -> None:
        now = canvas.picture
        earlier = self.earlier if now.format.unpacks_to else self.earlier.unpacked()
        canvas.convert(earlier.format, like=earlier)
        if (now.width, now.height) != (earlier.width, earlier.height):
            factor = min(earlier.width / now.width, earlier.height / now.height)
            across, down = earlier.format.subsampling
            width = min(max(round(now.width * factor / across), 1) * across, earlier.width)
            height = min(max(round(now.height * factor / down), 1) * down, earlier.height)
            x = (earlier.width - width) // 2 // across * across
            y = (earlier.height - height) // 2 // down * down
            canvas.resize(width, height, "bicubic")
            canvas.pad(x, y, earlier.width, earlier.height, "black")
        canvas.picture = earlier


@dataclass(frozen=True)
class OnFurtherInput(Operation):
    """Applies an operation to the second or a later input of a kernel."""

    number: int
    operation: Operation

    def apply(self, canvas: Canvas) -> None:
        self.operation.apply(canvas.further_inputs[self.number])
