"""Undoes a source's rounding of times to milliseconds, for an output with a finer clock. Editors
would take the rounded times for a variable rate."""

import math
from fractions import Fraction

from ..quirks import AnyPacket, fraction

_MILLISECOND = Fraction(1, 1000)


class SteadyTimes:
    """Undoes a rounding to milliseconds. Times that lie within the rounding of a steady rate's are
    put on those. Others stay."""

    def __init__(self, period: Fraction) -> None:
        self._period = period
        self._first: Fraction | None = None
        self.time_base = Fraction(1, math.lcm(period.denominator, _MILLISECOND.denominator))

    @classmethod
    def of_video(cls, time_base: Fraction, rate: Fraction) -> "SteadyTimes | None":
        """Matroska's own rate is rounded too, such as 19001/317 for 60000/1001."""
        usual = [Fraction(round(rate)), Fraction(1000 * round(rate), 1001)]
        exact = next((each for each in usual if abs(each / rate - 1) < 1e-5), None)
        return cls.of_sound(time_base, 1 / exact) if exact else None

    @classmethod
    def of_sound(cls, time_base: Fraction, period: Fraction) -> "SteadyTimes | None":
        is_rounded = time_base == _MILLISECOND and period % time_base and period > 4 * time_base
        return cls(period) if is_rounded else None

    def restore(self, packet: AnyPacket) -> None:
        given = fraction(packet.time_base)
        if self._first is None:
            self._first = (packet.pts or 0) * given
        for name, zero in (("pts", self._first), ("dts", self._first), ("duration", 0)):
            if (ticks := getattr(packet, name)) is not None:
                steady = zero + round((ticks * given - zero) / self._period) * self._period
                # The first time may be rounded one way, and this one the other.
                is_near = abs(steady - ticks * given) <= _MILLISECOND
                setattr(
                    packet, name, round((steady if is_near else ticks * given) / self.time_base)
                )
        packet.time_base = self.time_base
