"""Keeps start-up short: `--help` and the pytest plug-in must stay light, and imports must be
quick."""

import importlib
from collections.abc import Callable


def lazy_exports(package: str, homes: dict[str, list[str]]) -> Callable[[str], object]:
    """A package's `__getattr__`, which imports each export on its first use."""

    def find(name: str) -> object:
        for module, names in homes.items():
            if name in names:
                return getattr(importlib.import_module(module, package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find


def with_a_deep_stack(function: Callable[[], None]) -> None:
    """For code that imports much. CPython keeps frames in blocks of 16 KB, and maps and unmaps one
    each time that calls cross a block's end: a thousand times in our start-up. This function's
    frame asks for a block so large that all those below it fit in too."""
    function()


with_a_deep_stack.__code__ = with_a_deep_stack.__code__.replace(co_stacksize=33_000)
