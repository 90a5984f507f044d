from math import inf, nan

import pytest

from tailwright.checks import Check
from tailwright.models.growth.terms import spoken_unit
from tailwright.numerals import formatted
from tailwright.reports.numbers import interval_parts, rounded, with_interval


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((1.2345, 1.1012, 1.3987), ("1.23", "1.10 to 1.40")),
        ((72345.0, 70111.0, 74999.0), ("72,300", "70,100 to 75,000")),
        ((-0.00001, -0.31, 0.29), ("0.00", "−0.31 to 0.29")),
        ((0.33, 0.33000000000000007, 0.33), ("0.330", "0.330 to 0.330")),
        ((0.21, 0.20999999999999996, 0.21), ("0.210", "0.210 to 0.210")),
        ((1.84e-8, 1.52e-8, 2.21e-8), ("1.84e−08", "1.52e−08 to 2.21e−08")),
        ((3.2e9, 1.1e9, 2.458112968533e20), ("3.2e+09", "1.1e+09 to 2.46e+20")),
        ((1.52, 1.41, 81234.567), ("1.52", "1.41 to 81,200")),
    ],
)
def test_digits_follow_the_interval(numbers, expected):
    assert interval_parts(*numbers) == expected
    assert rounded(float("nan")) == "–"


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((1.23, 1.1, 1.4), "1.23 days (1.10 to 1.40)"),
        ((nan, 28, inf), "more than 28 days"),
        ((nan, 100, nan), "more than 100 days"),
        ((nan, -inf, 0.5), "less than 0.5 days"),
        ((nan, -inf, inf), "–"),
    ],
)
def test_a_bound_is_never_written_as_an_interval(numbers, expected):
    assert with_interval(*numbers, unit="days") == expected


@pytest.mark.parametrize(
    ("time", "expected"),
    [("time_h", "hour"), ("Time (min)", "minute"), ("day", "day"), ("time", "time unit")],
)
def test_a_columns_name_gives_its_unit_of_time(time, expected):
    assert [spoken_unit(unit, time) for unit in (time, f"1 / {time}")] == [f"{expected}s", f"per {expected}"]


def test_a_minus_is_a_true_one_and_a_zero_has_none():
    assert [formatted(value, ".1f") for value in (-1.26, -0.01)] == ["−1.3", "0.0"]


def test_a_failed_check_is_not_rounded_onto_its_limit():
    assert str(Check("R-hat", 1.0103, False, "at most 1.01")) == "R-hat 1.0103 (needs at most 1.01)"
    assert Check("size", 999.7, False, "at least 1,000").shown == "999.7"
    assert Check("Pareto k", -0.25, True, "at most 0.7").shown == "−0.250"
