import numpy as np
import pandas as pd
import pytest

from tailwright.data.columns.decimals import Decimals


@pytest.mark.parametrize(
    ("texts", "elsewhere", "mark"),
    [
        (["1,234", "0,5"], ["."], ","),
        (["1,234", "0.5"], [","], "."),
        (["1,234", "<0,05"], [], ","),
        (["1,234", "15"], [","], ","),
        (["1,234", "15"], [], None),
        (["1,234", "15"], [".", ","], None),
        (["1,234", "0,5", "0.5"], [], None),
        (["1.234", "15"], [], None),
        (["1.234", "15"], ["."], "."),
        (["1.234", "995"], ["."], None),
        (["1.234", "995"], [","], ","),
        (["1,234", "995"], [","], None),
        (["0,5", "0,6", "0.7"], [], ","),
    ],
)
def test_the_mark_comes_from_the_cells_and_then_from_the_file(texts, elsewhere, mark):
    decimals = Decimals(pd.Series(texts, dtype="str"), np.zeros(len(texts), dtype=bool))
    assert decimals.mark(np.arange(len(texts)), elsewhere) == mark


def test_a_number_that_a_spreadsheet_stored_is_never_ambiguous():
    decimals = Decimals(pd.Series(["1.234", "1.234"], dtype="str"), np.array([True, False]))
    assert decimals.ambiguous.tolist() == [False, True]
    assert decimals[","].values.tolist() == [1.234, 1234]
