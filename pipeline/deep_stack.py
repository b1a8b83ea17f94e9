"""Keeps start-up short."""

from collections.abc import Callable


def with_a_deep_stack(function: Callable[[], None]) -> None:
    """For code that imports much. CPython keeps frames in blocks of 16 KB, and maps and unmaps one
    each time that calls cross a block's end: a thousand times in our start-up. This function's
    frame asks for a block so large that all those below it fit in too."""
    function()


with_a_deep_stack.__code__ = with_a_deep_stack.__code__.replace(co_stacksize=33_000)
