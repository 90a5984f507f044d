"""Files, columns and rows in messages."""

import numpy as np
import pandas as pd
import pytest

from tailwright.errors import DataError
from tailwright.naming import find_column, name_rows, unreadable_message


def test_a_column_is_found_exactly_or_by_its_only_loose_match():
    frame = pd.DataFrame(columns=["od", "OD", " Time "])
    assert [find_column(frame, name) for name in ["OD", "time"]] == ["OD", " Time "]
    with pytest.raises(DataError, match="2 columns of the table match 'Od'"):
        find_column(frame, "Od")


def test_a_missing_column_names_the_file_the_closest_and_the_rest():
    frame = pd.DataFrame(columns=["well", "time_h"])
    frame.attrs["source"] = "reads.csv"
    with pytest.raises(DataError, match=r"'time' in reads.csv. Did you mean 'time_h'\?.*'well' and 'time_h'"):
        find_column(frame, "time")


def test_rows_are_named_by_label_and_long_lists_are_cut():
    frame = pd.DataFrame({"x": range(50)}, index=range(100, 150))
    assert name_rows(frame, [3]) == "row 103"
    assert name_rows(frame, [3, 8]) == "rows 103, 108"
    assert name_rows(frame, np.arange(50)).endswith("105 and 44 more")


def test_the_message_for_bad_cells_names_column_rows_text_and_remedy():
    message = unreadable_message(pd.DataFrame({"x": ["1", "oops", "0,5"]}), "x", [1, 2])
    assert all(part in message for part in ["'x'", "rows 1, 2", "'oops' and '0,5'", 'decimal=","'])
    error = DataError(message)
    assert (error.place.rows, error.option.flag) == ((1, 2), 'give --decimal ","')
