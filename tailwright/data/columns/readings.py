"""Read an instrument's readings, marking those at the top of its range."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns.parsing import Parsed, matches, numbers_from_text, parse_numbers
from tailwright.errors import DataError
from tailwright.naming import find_column

OVERFLOW = r"[#*]?(?:ovrflw|ovrfl|ovfl|ovf|ovr|over|over[ _-]?(?:flow|range|load)|sat|saturated)[!*.]?"
ABOVE = r"^(?:>=?|≥)\s*"
SMALLEST_PILE = 5


def parse_readings(frame: pd.DataFrame, column: str, saturation: float | None = None) -> Parsed:
    """Read a column of readings. A saturated one takes the value of the limit that it reached.

    Saturated are overflow words, cells such as ">3.5", readings at or above `saturation` and, if that
    is not given, a pile of identical readings at the column's maximum such as a clipped reader leaves.
    """
    column = find_column(frame, column)
    numbers = parse_numbers(frame, column)
    values, worded = numbers.values, numbers.unreadable
    clipped = values >= (_clipping_level(values[~np.isnan(values)]) if saturation is None else np.inf)
    saturated = clipped | saturate(
        values, worded, frame[column][worded].astype("str").str.strip(), saturation
    )
    return Parsed(values, worded & ~saturated, saturated)


def saturate(
    values: NDArray, worded: NDArray, texts: pd.Series, saturation: float | None
) -> NDArray[np.bool_]:
    """Give saturated values their limits, in place, and mark them. `texts` are the `worded` cells, such as OVRFLW."""
    if saturation is not None and not np.isfinite(saturation):
        raise DataError(f"saturation must be the reader's highest reading, such as 4.0, not {saturation}.")
    bounds = numbers_from_text(texts.str.replace(ABOVE, "", regex=True))
    limit = np.fmax.reduce(np.append(bounds, values), initial=np.nan) if saturation is None else saturation
    values[worded] = np.where(matches(texts.str.lower(), OVERFLOW), limit, bounds)
    above = values >= (np.inf if saturation is None else saturation)
    values[above] = limit
    return above | (worded & ~np.isnan(values))


def _clipping_level(readings: NDArray[np.float64]) -> float:
    """The maximum if the reader unmistakably clipped there, else infinity. Row order plays no part."""
    if not len(readings):
        return np.inf
    top = readings.max()
    pile = np.count_nonzero(readings == top)
    if pile < SMALLEST_PILE or pile == len(readings):
        return np.inf
    levels, counts = np.unique(readings, return_counts=True)
    span = top - levels[0]
    depths, counts = (top - levels[:-1]) / span, counts[:-1]
    finely_read = np.diff(levels).min() <= span / 250 or _decimal_step(levels) <= span / 250
    stands_alone = pile >= 4 * counts[depths < 0.5].max(initial=1)
    # A curve that levels off by itself lingers just under its plateau; a clipped one arrives at speed.
    lingering = counts[depths <= 0.02].sum()
    arriving = counts[(depths > 0.02) & (depths <= 0.25)].sum()
    abrupt = arriving >= max(2, 3 * lingering)
    # Noise-free curves converge to their last digit, and sit as exactly on their floor as on their plateau.
    noise_free = np.count_nonzero(depths < 1e-7) >= 2 or counts[0] >= max(2, pile / 10)
    return float(top) if finely_read and stands_alone and abrupt and not noise_free else np.inf


def _decimal_step(levels: NDArray[np.float64]) -> float:
    """The coarsest power of ten to which all the levels could have been rounded."""
    coarsest = -int(np.ceil(np.log10(np.abs(levels).max())))
    for decimals in range(coarsest, coarsest + 8):
        if np.allclose(levels.round(decimals), levels, rtol=1e-12, atol=0):
            return 10.0**-decimals
    return 0.0
