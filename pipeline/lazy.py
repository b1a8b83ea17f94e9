"""Exports that are imported on first use: `--help` and the pytest plug-in must stay light."""

import importlib
from collections.abc import Callable


def lazy_exports(package: str, homes: dict[str, list[str]]) -> Callable[[str], object]:
    def find(name: str) -> object:
        for module, names in homes.items():
            if name in names:
                return getattr(importlib.import_module(module, package), name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
