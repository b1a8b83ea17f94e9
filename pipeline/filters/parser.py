"""Reads `--vf` text, with FFmpeg's separators, quoting and argument names."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..errors import UsageError, unknown
from ..plan.operation import Operation, Orient
from .builtin.crop import Crop
from .builtin.format import Format
from .builtin.hflip import HFlip
from .builtin.kernel import Kernel
from .builtin.pad import Pad
from .builtin.program_opencl import ProgramOpenCL
from .builtin.rotate import Rotate
from .builtin.scale import Scale
from .builtin.transpose import Transpose
from .builtin.vflip import VFlip

Chain: TypeAlias = str | Operation | Sequence[str | Operation]

_MAX_OPERATIONS = 256


def _nothing() -> Operation:
    return Orient()


_FILTERS: dict[str, Callable[..., Operation]] = {
    "crop": Crop,
    "format": Format,
    "hflip": HFlip,
    # Frames go to the device and back anyway, so these two only let FFmpeg's chains be pasted.
    "hwdownload": _nothing,
    "hwupload": _nothing,
    "kernel": Kernel,
    "null": _nothing,
    "pad": Pad,
    "program_opencl": ProgramOpenCL,
    "rotate": Rotate,
    "scale": Scale,
    "transpose": Transpose,
    "vflip": VFlip,
}
_SYNONYMS = {
    "width": "w", "out_w": "w", "height": "h", "out_h": "h", "s": "size", "angle": "degrees",
}  # fmt: skip
_TOKEN = re.compile(r"'(?P<quoted>[^']*)'|\\(?P<escaped>.)|(?P<plain>.)", re.DOTALL)


def parse_chain(chain: Chain) -> tuple[Operation, ...]:
    if isinstance(chain, Operation):
        return (chain,)
    if isinstance(chain, str):
        links = _split(chain, ",")
        if len(links) > _MAX_OPERATIONS:
            raise UsageError(f"a chain may have {_MAX_OPERATIONS} filters at most")
        return tuple(map(_parse_filter, links))
    if not isinstance(chain, Sequence):
        raise UsageError(f"a chain is text, an operation or a list of them, not {chain!r}")
    return tuple(operation for link in chain for operation in parse_chain(link))


def _parse_filter(text: str) -> Operation:
    name, _, arguments = (part.strip() for part in text.partition("="))
    if not name:
        raise UsageError("the chain has an empty filter; 'null' leaves the picture as it is")
    if name not in _FILTERS:
        raise unknown("filter", name, _FILTERS)
    positional, named = [], {}
    for argument in _split(arguments, ":") if arguments else []:
        if pair := re.fullmatch(r"(\w+)\s*=\s*(.*)", argument, re.DOTALL):
            named[pair[1]] = pair[2]
        else:
            positional.append(argument)
    signature = inspect.signature(_FILTERS[name])
    if name != "kernel":
        named = {_SYNONYMS.get(key, key): value for key, value in named.items()}
        for key in named.keys() - signature.parameters.keys():
            raise unknown(f"{name} argument", key, signature.parameters)
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        raise UsageError(f"{name}: {error}") from None
    return _FILTERS[name](*positional, **named)


def _split(text: str, separator: str) -> list[str]:
    """Splits, and takes off one level of quotes and backslashes. Unlike in FFmpeg, a comma
    between brackets needs no escape."""
    parts, depth = [""], 0
    for token in _TOKEN.finditer(text):
        plain = token["plain"]
        depth += (plain == "(") - (plain == ")")
        if plain == separator and (depth <= 0 or separator != ","):
            parts.append("")
        else:
            parts[-1] += token["quoted"] or token["escaped"] or plain or ""
    return [part.strip() for part in parts]
