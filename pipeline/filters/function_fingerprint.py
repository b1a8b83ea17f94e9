"""A fingerprint of a user's function, so that a resumed job never mixes two versions' frames."""

import ast
import contextlib
import functools
import hashlib
import inspect
import marshal
import os
import re
from collections.abc import Iterator
from numbers import Number

import numpy as np

from ..plan.callbacks import name_of


def fingerprint_of(function: object) -> str:
    return hashlib.sha256(
        "\n".join(_parts(function, seen=set())).encode(errors="replace")
    ).hexdigest()


def _parts(value: object, seen: set[int]) -> Iterator[str]:
    """Lists and dictionaries are left out, since functions collect results in those."""
    if isinstance(value, str | bytes | Number | os.PathLike | None):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, tuple):
        for item in value:
            yield from _parts(item, seen)
    elif callable(value) and id(value) not in seen:
        seen.add(id(value))
        yield from _source_of(value)
        yield from _parts(tuple(_bound_to(value)), seen)


def _bound_to(function: object) -> Iterator[object]:
    if isinstance(function, functools.partial):
        yield from (function.func, function.args, *function.keywords.items())
    elif inspect.ismethod(function):
        yield from (function.__func__, *getattr(function.__self__, "__dict__", {}).items())
    elif inspect.isfunction(function):
        yield function.__defaults__
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # it has no value yet
                yield cell.cell_contents
    elif not isinstance(function, type):
        yield from getattr(function, "__dict__", {}).items()


def _source_of(function: object) -> Iterator[str]:
    """Its own, and that of the helpers and constants of its module that it uses."""
    subject = (
        function if inspect.isroutine(function) or isinstance(function, type) else type(function)
    )
    try:
        own = inspect.getsource(subject)
        module = ast.parse("".join(inspect.findsource(subject)[0]))
    except (OSError, TypeError, SyntaxError):  # typed at a prompt, or written in C
        code = getattr(subject, "__code__", None)
        yield (
            marshal.dumps((code.co_code, code.co_consts, code.co_names), 2).hex()
            if code
            else name_of(subject)
        )
        return
    yield own
    unused = {statement: _names_set_by(statement) for statement in module.body}
    words = set(re.findall(r"\w+", own))
    while used := [statement for statement, names in unused.items() if names & words]:
        for statement in used:
            del unused[statement]
            yield (text := ast.unparse(statement))
            words.update(re.findall(r"\w+", text))


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return set()
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
