"""Calls a user's function, with the frame's number and time where it declares them."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ..errors import UsageError

_NOTE = "vidkernel: raised by "
_FACTS = ("index", "time")


class Callback:
    """A user's function, which is called for each frame. `takes_a_value` is for a function that
    also gets an array."""

    def __init__(self, function: Callable[..., Any], takes_a_value: bool) -> None:
        if not callable(function):
            raise UsageError(f"expected a function, not {function!r:.60}")
        self.function, self._takes_a_value = function, takes_a_value
        self.name = name_of(function)
        try:
            signature = inspect.signature(function)
        except ValueError:  # as for much that is written in C
            self._places: list[str] = ["value"] if takes_a_value else list(_FACTS)
            self._keywords: list[str] = []
            return
        self._places, self._keywords = self._match(signature)
        try:
            signature.bind(*self._places, **dict.fromkeys(self._keywords))
        except TypeError as error:
            offered = (
                "an array, and `index` and `time` if it declares them"
                if takes_a_value
                else "`index` and `time`"
            )
            raise UsageError(f"{self.name} is given {offered}: {error}") from None

    @property
    def reads_index(self) -> bool:
        return "index" in (*self._places, *self._keywords)

    def __call__(
        self, index: int | list[int], time: float | list[float], value: object = None
    ) -> Any:
        given = {"index": index, "time": time, "value": value}
        try:
            return self.function(
                *(given[name] for name in self._places),
                **{name: given[name] for name in self._keywords},
            )
        except StopIteration as stop:  # which the generators that pass frames on can't carry
            failure = RuntimeError("an iterator ran out (StopIteration)")
            self._note_on(failure, index)
            raise failure.with_traceback(stop.__traceback__) from None
        except (Exception, SystemExit) as error:
            self._note_on(error, index)
            raise

    def _note_on(self, error: BaseException, index: int | list[int]) -> None:
        error.add_note(f"{_NOTE}{self.name} on {frames_named(index)}")

    def _match(self, signature: inspect.Signature) -> tuple[list[str], list[str]]:
        """What goes in by place, and what by name."""
        names = signature.parameters
        unnamed = (
            ["value"] if self._takes_a_value else [fact for fact in _FACTS if fact not in names]
        )
        places: list[str] = []
        for name, parameter in names.items():
            has_a_place = parameter.kind <= parameter.VAR_POSITIONAL
            if has_a_place and name in _FACTS:
                places.append(name)
            elif (
                has_a_place
                and unnamed
                and (self._takes_a_value or parameter.default is parameter.empty)
            ):
                places.append(unnamed.pop(0))
            else:
                break
        if unnamed == ["value"]:
            places.append("value")
        return places, [fact for fact in _FACTS if fact in names and fact not in places]


def name_of(function: object) -> str:
    function = getattr(function, "func", function)  # of a partial
    return str(getattr(function, "__name__", type(function).__name__))


def frames_named(index: int | list[int]) -> str:
    return f"frames {index[0]} to {index[-1]}" if isinstance(index, list) else f"frame {index}"


@contextlib.contextmanager
def raised_by(name: str) -> Iterator[None]:
    """Marks the block's errors as the user's, so that they reach the caller as they are."""
    try:
        yield
    except Exception as error:
        error.add_note(f"{_NOTE}{name}")
        raise


def where_raised(error: BaseException | None) -> str | None:
    """Such as "draw on frame 7", if a user's function raised it."""
    notes: list[str] = getattr(error, "__notes__", [])
    return next((note.removeprefix(_NOTE) for note in notes if note.startswith(_NOTE)), None)
