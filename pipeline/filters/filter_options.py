"""FFmpeg's quoting, and a filter's options. Each level of a chain takes one level of quotes off."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(r"'(?P<quoted>[^']*)'|\\(?P<escaped>.)|(?P<plain>.)", re.DOTALL)
_NAMED = re.compile(r"(\w+)\s*=\s*(.*)", re.DOTALL)


class Token(NamedTuple):
    """A character of a filter's text, or a quoted run of them."""

    text: str
    is_plain: bool  # neither quoted nor escaped, so it may be a separator


class FilterOptions(NamedTuple):
    """A filter's options, with their quotes taken off."""

    positional: tuple[str, ...]
    named: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "FilterOptions":
        arguments = [""] if text else []
        for token in tokens(text):
            if token.is_plain and token.text == ":":
                arguments.append("")
            else:
                arguments[-1] += token.text
        positional, named = [], {}
        for argument in map(str.strip, arguments):
            if pair := _NAMED.fullmatch(argument):
                named[pair[1]] = pair[2]
            else:
                positional.append(argument)
        return cls(tuple(positional), named)

    def get(self, place: int, *names: str) -> str | None:
        """An option, whether it was given at its place or under any of its names."""
        for name in names:
            if name in self.named:
                return self.named[name]
        return self.positional[place] if place < len(self.positional) else None

    def with_value(self, value: str, place: int, *names: str) -> "FilterOptions":
        """With another value for an option that was given."""
        positional = tuple(value if at == place else old for at, old in enumerate(self.positional))
        named = {name: value if name in names else old for name, old in self.named.items()}
        return FilterOptions(positional, named)

    def __str__(self) -> str:
        named = [f"{name}={_escaped(value)}" for name, value in self.named.items()]
        return ":".join([*map(_escaped, self.positional), *named])


def tokens(text: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(text):
        content = found["quoted"] or found["escaped"] or found["plain"] or ""
        yield Token(content, is_plain=found["plain"] is not None)


def _escaped(value: str) -> str:
    return re.sub(r"[\\':=\s]", r"\\\g<0>", value)
