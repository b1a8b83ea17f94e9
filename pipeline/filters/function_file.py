"""A function in a file that a chain names."""

import functools
import hashlib
import linecache
import os
import sys
import traceback
import types
from pathlib import Path
from typing import Any

from ..errors import Error, UsageError, unknown


class FileFunction:
    """A function that is loaded from a Python file. It is pickled as its file and name, and another
    process loads it anew."""

    def __init__(self, file: str, name: str, digest: str | None = None) -> None:
        self._path, self.__name__ = os.path.abspath(file), name
        try:
            source = Path(file).read_bytes()
        except OSError as error:
            raise Error(f"can't read {file}: {error.strerror}") from None
        self.digest = hashlib.sha256(source).hexdigest()
        if digest not in (None, self.digest):
            raise Error(f"{file} changed while the job ran")
        found = vars(_module(self._path, source))
        functions = {key: value for key, value in found.items() if callable(value)}
        if name not in functions:
            raise UsageError(f"{file}: {unknown('function', name, functions)}")
        self.__wrapped__ = functions[name]  # where `inspect` looks for the signature

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self.__wrapped__(*arguments, **keywords)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FileFunction) and self.__wrapped__ is other.__wrapped__

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[type, tuple[str, str, str]]:
        return FileFunction, (self._path, self.__name__, self.digest)


@functools.lru_cache(maxsize=16)  # so that a model is loaded once in each process
def _module(path: str, source: bytes) -> types.ModuleType:
    module = types.ModuleType(f"vidkernel_step_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = path, module
    if os.path.dirname(path) not in sys.path:  # it may import its neighbours, as a script can
        sys.path.append(os.path.dirname(path))
    linecache.checkcache(path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == path
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise Error(f"can't load {place}: {type(error).__name__}: {error}") from error
    return module
