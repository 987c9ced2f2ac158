"""SMPTE timecode: a label for each frame. It counts whole frames a second, so it is not a clock."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from shotseek.errors import UsageError

RATES = sorted(
    [*map(Fraction, (24, 25, 30, 48, 50, 60)), *(Fraction(1000 * base, 1001) for base in (24, 30, 48, 60))]
)
"""The rates that editing timelines have."""

_LABEL = re.compile(r"(\d\d)[:;.](\d\d)[:;.](\d\d)([:;.])(\d{2,3})")


@dataclass(frozen=True)
class Timebase:
    """Drop-frame leaves out the first labels of nine minutes in ten, to keep up with the clock."""

    rate: Fraction
    drop_frame: bool = False

    @classmethod
    def of(cls, rate: Fraction, label: str | None) -> Self:
        """The timebase of a file whose first frame has this label."""
        match = _LABEL.fullmatch(label or "")
        return cls(rate, bool(match and match[4] != ":" and rate.denominator > 1 and round(rate) % 30 == 0))

    @property
    def base(self) -> int:
        return max(round(self.rate), 1)

    @property
    def _dropped(self) -> int:
        return self.base // 15 * self.drop_frame

    def frame(self, label: str | None) -> int:
        """The number of the frame with this label, or 0 without a valid one."""
        if not (match := _LABEL.fullmatch(label or "")):
            return 0
        hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
        minutes += 60 * hours
        return (60 * minutes + seconds) * self.base + frames - self._dropped * (minutes - minutes // 10)

    def label(self, frame: int) -> str:
        tens, rest = divmod(frame, 600 * self.base - 9 * self._dropped)
        frame += self._dropped * (9 * tens + max(rest - self._dropped, 0) // (60 * self.base - self._dropped))
        seconds, frames = divmod(frame, self.base)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drop_frame else ':'}{frames:02}"

    def __str__(self) -> str:
        return f"{float(self.rate):.5g}{'df' * self.drop_frame}"


def nearest_rate(rate: Fraction) -> Fraction:
    """The timeline rate that suits footage best: its own, or one that repeats or skips frames evenly."""

    def unevenness(candidate: Fraction) -> tuple[float, Fraction]:
        ratio = max(rate / candidate, candidate / rate)
        return round(abs(math.log(ratio / round(ratio))), 9), ratio

    return min(RATES, key=unevenness)


def named_rate(name: object) -> Fraction:
    """The rate that a user means by 25, 29.97, 23.98 or 24000/1001."""
    try:
        numerator, _, denominator = str(name).partition("/")
        asked = float(numerator) / float(denominator or 1)
        return next(rate for rate in RATES if abs(rate - asked) < 0.01)
    except (ValueError, ZeroDivisionError, StopIteration):
        choices = ", ".join(str(Timebase(rate)) for rate in RATES)
        raise UsageError(f"A timeline cannot have the rate {name!r}. Choose from {choices}.") from None
