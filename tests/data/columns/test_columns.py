import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tailwright.data.columns import (
    parse_numbers,
    parse_readings,
    parse_times,
)
from tailwright.errors import DataError

nan = np.nan


def column(cells, dtype=None):
    return pd.DataFrame({"x": pd.Series(cells, dtype=dtype)})


def gompertz(hours, height=1.0, rate=0.3, inflection=10.0):
    return height * np.exp(-np.exp(-rate * (hours - inflection)))


def test_numbers_missing_cells_and_text_are_told_apart():
    parsed = parse_numbers(column([1, " 2.5 ", "−3e2", None, "n/a", "oops", "inf", "1_0", "ND"]), "x")
    assert_array_equal(parsed.values, [1, 2.5, -300] + [nan] * 6)
    assert parsed.unreadable.tolist() == [False] * 5 + [True] * 4


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", "category", "object"])
def test_infinity_is_unreadable_and_the_frame_is_left_alone(dtype):
    frame = column([1.5, np.inf, None], dtype)
    parsed = parse_readings(frame, "x", saturation=1.0)
    assert_array_equal(parsed.values, [1.0, nan, nan])
    assert parsed.unreadable.tolist() == [False, True, False]
    assert frame["x"].tolist()[:2] == [1.5, np.inf]


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8))
def test_numbers_written_as_text_come_back_exactly(numbers):
    assert parse_numbers(column([repr(x) for x in numbers], "str"), "x").values.tolist() == numbers


@given(st.lists(st.text("0123456789.:-/ dhe>,", max_size=10), max_size=5))
def test_no_cell_is_both_read_and_unreadable(cells):
    for parse in (parse_numbers, parse_readings):
        parsed = parse(column(cells, "str"), "x")
        assert np.isnan(parsed.values[parsed.unreadable]).all()
        assert np.isfinite(parsed.values[parsed.saturated]).all()


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        ([0, 600, 1200], [0, 600, 1200], ""),
        (["0", "1.5", "NA"], [0, 1.5, nan], ""),
        (["0", "0:30:00", "26:15:00", "1.02:00:00"], [0, 0.5, 26.25, 26], "h"),
        (["68 h 30 min", "1800s", "2 days", "15min"], [68.5, 0.5, 48, 0.25], "h"),
        (pd.to_timedelta(["30min", "2D", None]), [0.5, 48, nan], "h"),
        ([dt.time(23, 30), dt.datetime(1900, 1, 1, 0, 30), dt.timedelta(hours=50)], [23.5, 24.5, 50], "h"),
        (pd.to_datetime(["2024-03-01", "2024-02-28", None]), [48, 0, nan], "h"),
        (["2024-03-31T00:00+01:00", "2024-03-31T04:00+02:00"], [0, 3], "h"),
        (["12/02/2024 08:00", "13/02/2024 09:30"], [0, 25.5], "h"),
        (["2/12/24 8:00 AM", "2/13/24 1:30 PM"], [0, 29.5], "h"),
        (["01/02/2024 08:00", "01/02/2024 09:00"], [0, 1], "h"),
        (["1 Feb 2024", "02-Feb-2024", "Feb 3, 2024", "2024/02/04"], [0, 24, 48, 72], "h"),
    ],
)
def test_times_in_usual_spellings(cells, values, unit):
    parsed = parse_times(column(cells), "x")
    assert_allclose(parsed.values, values)
    assert parsed.unit == unit
    assert not parsed.unreadable.any()


def test_time_stamps_start_afresh_in_each_group():
    frame = column(["2024-01-02", "2024-05-01", "2024-01-01", "2024-05-03", None])
    parsed = parse_times(frame, "x", [np.array([0, 2, 4]), np.array([1, 3])])
    assert_array_equal(parsed.values, [24, 0, 0, 48, nan])


@pytest.mark.parametrize("stray", ["12:30", "1:00:00", "01/02/2024", "soon"])
def test_one_stray_time_is_marked_and_raises_nothing(stray):
    parsed = parse_times(column(["1", "2", stray, "3"]), "x")
    assert_array_equal(parsed.values, [1, 2, nan, 3])
    assert parsed.unreadable.tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["0:00", "12:30"], "'12:30' at row 1.*12:30:00 or 0:12:30"),
        (["01/02/2024", "02/02/2024"], "'01/02/2024' at row 0.*dayfirst=True"),
        (["13/02/2024", "02/14/2024"], "day first in '13/02/2024' and the month first in '02/14/2024'"),
    ],
)
def test_ambiguous_times_are_refused_with_the_fix(cells, message):
    with pytest.raises(DataError, match=message):
        parse_times(column(cells), "x")


def test_overflow_takes_the_stated_limit_then_the_given_one_then_the_largest_reading():
    frame = column(["0.5", "3.9", "OVRFLW", "> 3.5", "over", "<0.1"])
    found = parse_readings(frame, "x")
    assert_array_equal(found.values, [0.5, 3.9, 3.9, 3.5, 3.9, nan])
    assert found.saturated.tolist() == [False, False, True, True, True, False]
    assert found.unreadable.tolist() == [False] * 5 + [True]
    told = parse_readings(frame, "x", saturation=3.8)
    assert_array_equal(told.values, [0.5, 3.8, 3.8, 3.5, 3.8, nan])
    assert told.saturated.tolist() == [False, True, True, True, True, False]


def test_overflow_with_no_limit_to_be_had_is_unreadable():
    assert parse_readings(column(["OVER", "OVER"]), "x").unreadable.all()


@pytest.mark.parametrize("curves", [1, 96])
@pytest.mark.parametrize("scale", [1, 1000])
def test_a_clipped_reader_is_recognised(curves, scale):
    rng = np.random.default_rng(1)
    true = gompertz(np.arange(40.0), np.linspace(5, 1, curves)[:, None], rate=0.15).ravel()
    readings = np.minimum(true + rng.normal(0, 0.02, true.size), 3.5).round(3) * scale
    assert_array_equal(parse_readings(column(readings), "x").saturated, readings == 3.5 * scale)


@given(
    rate=st.floats(0.05, 6),
    decimals=st.sampled_from([1, 2, 3, 4, 17]),
    noise=st.sampled_from([0, 0.0002, 0.003, 0.02]),
    curves=st.sampled_from([1, 3, 24]),
    reads=st.sampled_from([12, 30, 130]),
)
def test_a_plateau_is_not_taken_for_clipping(rate, decimals, noise, curves, reads):
    rng = np.random.default_rng(2)
    true = gompertz(np.linspace(0, 60, reads), rng.uniform(0.5, 2, (curves, 1)), rate).ravel()
    readings = (true + rng.normal(0, noise, true.size)).round(decimals)
    assert not parse_readings(column(readings), "x").saturated.any()


@pytest.mark.parametrize("cells", [[0.5] * 20, [0] * 10 + [1] * 10, [nan] * 9, []])
def test_constant_and_empty_columns_are_not_saturated(cells):
    assert not parse_readings(column(cells, float), "x").saturated.any()
