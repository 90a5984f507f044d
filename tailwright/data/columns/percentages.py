"""Cells that are typed or formatted with a per cent sign."""

import numpy as np
import pandas as pd


def without_percent_signs(cells: pd.Series, percent: bool = False) -> tuple[pd.Series, np.ndarray]:
    """The cells as plain numbers would be typed, and which had a sign. In "12,5 %" the comma is a decimal mark.

    With `percent`, the fractions that a workbook showed as per cents become those, unless the user has scaled them.
    """
    if percent and cells.name in cells.attrs.get("percent", ()) and cells.median() <= 1:
        cells = (100 * cells).round(12)
    if cells.dtype.kind != "O":
        return cells, np.zeros(len(cells), bool)
    texts = cells.astype("str").str.strip()
    signed = texts.str.endswith("%").to_numpy()
    return texts.str.removesuffix("%").str.strip().str.replace(",", ".") if signed.any() else cells, signed
