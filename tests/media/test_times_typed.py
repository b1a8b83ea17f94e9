"""Times as people type them, and as containers round them, for any value."""

import contextlib
from fractions import Fraction

import av
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidkernel import UsageError
from vidkernel.media.reading.excerpt import Excerpt, seconds_in
from vidkernel.media.writing.steady_times import SteadyTimes

MILLISECONDS = st.integers(0, 100 * 3600 * 1000)
RATES = st.sampled_from([Fraction(24000, 1001), Fraction(30000, 1001), Fraction(60000, 1001), 30])


@given(MILLISECONDS)
def test_every_spelling_of_a_time_means_the_same(milliseconds):
    seconds, rest = divmod(milliseconds, 1000)
    for spelling in [
        f"{seconds}.{rest:03}",
        f" {seconds}.{rest:03}s",
        f"{milliseconds}ms",
        f"{seconds // 60}:{seconds % 60:02}.{rest:03}",
        f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{rest:03}",
        milliseconds / 1000,
    ]:
        assert seconds_in(spelling) == Fraction(milliseconds, 1000)


@settings(max_examples=300)
@given(st.text("0123456789:.-+ems ,", max_size=10))
def test_any_text_is_a_time_or_a_usage_error(text):
    with contextlib.suppress(UsageError):
        assert seconds_in(text) >= 0


@given(MILLISECONDS, MILLISECONDS)
def test_an_end_and_a_duration_give_one_excerpt(start, end):
    if end <= start:
        with pytest.raises(UsageError, match="isn't after its start"):
            Excerpt.of(f"{start}ms", f"{end}ms", None)
    else:
        by_duration = Excerpt.of(f"{start}ms", None, f"{end - start}ms")
        assert by_duration == Excerpt.of(f"{start}ms", f"{end}ms", None)
        assert by_duration.end == Fraction(end, 1000)


@given(RATES, st.integers(0, 10**6), st.integers(1, 10**6))
def test_times_that_were_rounded_to_milliseconds_are_steady_again(rate, first, later):
    steady, restored = SteadyTimes.of_video(Fraction(1, 1000), Fraction(rate)), []
    for number in (first, first + later):
        packet = av.Packet()
        packet.time_base, packet.pts = Fraction(1, 1000), round(Fraction(1000 * number) / rate)
        steady.restore(packet)
        restored.append(packet.pts * steady.time_base)
    assert restored[1] - restored[0] == Fraction(later) / rate
