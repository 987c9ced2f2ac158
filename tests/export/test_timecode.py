from fractions import Fraction

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from opentimelineio import opentime

from shotseek.errors import UsageError
from shotseek.export.timecode import RATES, Timebase, named_rate, nearest_rate

NTSC = Fraction(30000, 1001)
TIMEBASES = [*map(Timebase, RATES), Timebase(NTSC, True), Timebase(2 * NTSC, True)]


@given(st.sampled_from(TIMEBASES), st.integers(0, 1400), st.integers(0, 130))
@example(Timebase(NTSC, True), 1, 2)
@example(Timebase(NTSC, True), 10, 0)
def test_labels_equal_opentimelineios(timebase, minute, offset):
    frame, rate = int(minute * 60 * timebase.rate) + offset, float(timebase.rate)
    label = opentime.to_timecode(opentime.RationalTime(frame, rate), rate, timebase.drop_frame)
    assert (timebase.label(frame), timebase.frame(label)) == (label, frame)
    assert Timebase.of(timebase.rate, label) == timebase


def test_timecode_counts_frames_and_not_seconds():
    assert Timebase(Fraction(24000, 1001)).label(129_600) == "01:30:00:00"


@pytest.mark.parametrize(("rate", "suited"), [(15, 30), (120, 60), (100, 50), ("29.98", NTSC), (3, 24)])
def test_other_rates_go_on_a_timeline_that_divides_them(rate, suited):
    assert nearest_rate(Fraction(rate)) == suited


def test_rates_by_name():
    assert [named_rate(name) for name in ("29.97", "30000/1001", 30, 23.98)] == [NTSC, NTSC, 30, NTSC * 4 / 5]
    with pytest.raises(UsageError, match=r"Choose from 23\.976, 24, 25"):
        named_rate("27")
