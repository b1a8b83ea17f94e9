"""Finds the user's own modules that a function's file imports, at any depth."""

import ast
import contextlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path


def imported_sources(function: object) -> list[str]:
    """Their text. Installed packages are left out, and so is the function's own file."""
    for wrapped in ("func", "__wrapped__"):
        function = getattr(function, wrapped, function)
    module = sys.modules.get(getattr(function, "__module__", ""))
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    installed.append(str(Path(__file__).parents[1]))
    unread = [(getattr(module, "__file__", None), getattr(module, "__package__", None))]
    sources: dict[str, str] = {}
    while unread:
        file, package = unread.pop(0)
        if file and file not in sources and not any(map(Path(file).is_relative_to, installed)):
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                tree = ast.parse(Path(file).read_bytes())
                sources[file] = ast.unparse(tree)
                unread += _imports_in(tree, package)
    return list(sources.values())[1:]


def _imports_in(tree: ast.Module, package: str | None) -> Iterator[tuple[str | None, str | None]]:
    """Each module's file and package."""
    for node in ast.walk(tree):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            names = [base, *(f"{base}{'.' * bool(node.module)}{each.name}" for each in node.names)]
        for name in names:
            with contextlib.suppress(ImportError, ValueError):
                name = importlib.util.resolve_name(name, package)
                parent = name.rpartition(".")[0]
                # Looking inside a package that isn't loaded yet would run its code.
                is_safe = not parent or parent in sys.modules
                if is_safe and (spec := importlib.util.find_spec(name)) and spec.has_location:
                    yield spec.origin, spec.parent
