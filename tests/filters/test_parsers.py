"""Chains, options and expressions, for any text."""

import contextlib
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidkernel import Error
from vidkernel.filters.expressions import evaluate
from vidkernel.filters.filter_options import FilterOptions
from vidkernel.filters.parser import parse_chain

VALUES = st.text("ab1 :',\\;[]é", min_size=1).filter(lambda text: text == text.strip())
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def combined(operands):
    return st.builds(
        lambda a, sign, b: (f"({a[0]}{sign}{b[0]})", OPERATORS[sign](a[1], b[1])),
        operands,
        st.sampled_from(list(OPERATORS)),
        operands,
    ) | st.builds(lambda a, b: (f"min({a[0]},{b[0]})", min(a[1], b[1])), operands, operands)


# Each is the text and its value.
EXPRESSIONS = st.recursive(
    st.just(("iw", 640)) | st.integers(0, 99).map(lambda number: (str(number), number)),
    combined,
    max_leaves=5,
)


@given(st.lists(VALUES, max_size=3), st.dictionaries(st.sampled_from(["w", "file"]), VALUES))
def test_options_survive_being_written_and_read(positional, named):
    options = FilterOptions(tuple(positional), named)
    assert FilterOptions.parse(str(options)) == options


@given(EXPRESSIONS)
def test_arithmetic_gives_what_python_does(expression):
    text, value = expression
    assert evaluate(text, {"iw": 640}) == pytest.approx(value)


@given(
    st.lists(st.sampled_from(["vflip", "crop=8:8", "scale=w=4:h=-2"]), min_size=1),
    st.sampled_from([",", " , ", ",\n"]),
)
def test_a_chain_is_its_filters_in_order(filters, comma):
    assert list(parse_chain(comma.join(filters))) == [parse_chain(each)[0] for each in filters]


WORDS = ["crop", "scale", "pad", "vflip", "format", "enable", "iw", "[a]", *"=:,;'\\()/-20 "]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=8).map("".join))
def test_any_text_is_a_chain_or_one_of_our_errors(text):
    with contextlib.suppress(Error):
        assert all(each.name for each in parse_chain(text))
