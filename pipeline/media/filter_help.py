"""What FFmpeg's filters take. PyAV shows neither their options nor their pads, so this asks the
library that it has loaded."""

import ctypes
import functools
import sys
from pathlib import Path
from typing import NamedTuple, cast

import av.filter

_VIDEO = 0
_STRING = 6
_CONSTANT = 11  # the type of an option that names one value of another
_DEPRECATED = 1 << 17


class _Filter(ctypes.Structure):
    """The start of FFmpeg's AVFilter."""

    _fields_ = tuple(
        (name, ctypes.c_void_p)
        for name in ("name", "description", "inputs", "outputs", "priv_class")
    )


class _Option(ctypes.Structure):
    """FFmpeg's AVOption."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("help", ctypes.c_char_p),
        ("offset", ctypes.c_int),
        ("type", ctypes.c_int),
        ("default", ctypes.c_int64),
        ("least", ctypes.c_double),
        ("most", ctypes.c_double),
        ("flags", ctypes.c_int),
        ("unit", ctypes.c_char_p),
    )


class OptionHelp(NamedTuple):
    """One option of an FFmpeg filter."""

    names: list[str]
    text: str
    choices: list[str]
    is_text: bool = False


def is_for_video(name: str) -> bool:
    library, found = _library("avfilter"), _find(name)
    kinds = [
        library.avfilter_pad_get_type(ctypes.c_void_p(pads), number)
        for is_output, pads in enumerate((found.contents.inputs, found.contents.outputs))
        for number in range(library.avfilter_filter_pad_count(found, is_output))
    ]
    # With no fixed pads, only the name tells: amovie and astreamselect are for sound.
    return set(kinds) == {_VIDEO} if kinds else not name.startswith("a")


def options_of(name: str) -> list[OptionHelp]:
    """In the order in which they may be given without names."""
    following = _library("avutil").av_opt_next
    following.restype = ctypes.POINTER(_Option)
    owner = ctypes.c_void_p(_find(name).contents.priv_class)
    options, option = [], None
    while owner and (option := following(ctypes.byref(owner), option)):
        options.append(option.contents)
    constants = [each for each in options if each.type == _CONSTANT]
    by_place: dict[int, OptionHelp] = {}
    for each in options:
        if each.type != _CONSTANT and not each.flags & _DEPRECATED:
            choices = [value.name.decode() for value in constants if value.unit == each.unit]
            entry = OptionHelp(
                names=[],
                text=(each.help or b"").decode(),
                choices=choices,
                is_text=each.type == _STRING,
            )
            by_place.setdefault(each.offset, entry).names.append(each.name.decode())
    return list(by_place.values())


def _find(name: str) -> "ctypes._Pointer[_Filter]":
    by_name = _library("avfilter").avfilter_get_by_name
    by_name.restype = ctypes.POINTER(_Filter)
    return cast("ctypes._Pointer[_Filter]", by_name(name.encode()))


@functools.cache
def _library(name: str) -> ctypes.CDLL:
    if sys.platform == "win32":  # which doesn't look into a library's own libraries
        bundled = Path(av.__file__).parent.with_name("av.libs").glob(f"{name}-*.dll")
        return ctypes.CDLL(str(next(bundled)))
    return ctypes.CDLL(sys.modules["av.filter.graph"].__file__)
