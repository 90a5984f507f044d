"""Refuse results that would pass for replicates, or for measurements, and may well be neither."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd

from tailwright.data.columns.labels import REPLICATE_NAME, as_text
from tailwright.data.lab.cells import WORDS, fold, read_cells
from tailwright.data.lab.rows import name_results
from tailwright.errors import DataError, Option
from tailwright.models.river.case import SIDES
from tailwright.naming import quote_all, quoted_option

SERIES_NAMES = (
    r"(parameter|analyte|compound|pollutant|determinand|characteristic|substance|variable"
    r"|site|plant|bmp)(name|id)?"
)
MOST_CODES = 5


def refuse_mixtures(frame: pd.DataFrame, readings: pd.DataFrame, columns: Collection[str]) -> None:
    """Results of one side and time that differ in one of `columns` may be of different pollutants or places."""
    sides = [readings[name] for name in ("outflow", "series") if name in readings]
    occasion = next((readings[name] for name in ("time", "event") if name in readings), readings["row"])
    has_replicates = pd.concat([*sides, occasion], axis="columns").duplicated().any()
    for column in columns:
        is_named = re.fullmatch(SERIES_NAMES, fold(column))
        if not (is_named or has_replicates) or re.fullmatch(REPLICATE_NAME, fold(column)):
            continue
        labels = as_text(frame[column].iloc[readings["row"]]).set_axis(readings.index)
        labels = labels.mask(labels == "")
        if is_named:
            are_mixed = (labels.groupby(sides, observed=True).nunique() > 1).any()
        else:
            are_mixed = _tells_apart(labels, sides, occasion)
        if are_mixed:
            by, series, replicates = (quoted_option(name, column) for name in ("by", "series", "replicates"))
            raise DataError(
                t"Column {column!r} holds {quote_all(labels.dropna().unique(), most=3)}, which would be mixed. "
                t"Fit each with {by}, or all together with {series}. If they are replicates, give {replicates}."
            )


def _tells_apart(labels: pd.Series, sides: list[pd.Series], occasion: pd.Series) -> bool:
    """Whether these are labels that recur, unlike a sample's own number or another pollutant's results."""
    together = labels.groupby([*sides, occasion], observed=True)
    different, sizes = together.nunique(), together.size()
    distinct = labels.dropna().drop_duplicates()
    recurring = occasion.groupby(labels).nunique() > 1
    if different.max() < 2 or recurring.mean() < 0.5 or all(fold(label) in WORDS for label in distinct):
        return False
    if (read_cells(distinct, {}).meaning == "unknown").mean() > 0.5:
        return True
    # Numbers are codes, such as depths, only if the same few tell most occasions' results apart.
    return bool(len(distinct) <= sizes.max() + 1 and (different[sizes > 1] > 1).mean() > 0.8)


def refuse_ties(
    frame: pd.DataFrame, readings: pd.DataFrame, columns: Collection[str], codes: Mapping[str, str]
) -> None:
    """A laboratory may write its limit for a non-detect, with a code beside it or with none."""
    present = readings[readings["value"].notna()]
    for _, own in present.groupby([name for name in ("outflow", "series") if name in present], observed=True):
        values = own["value"].to_numpy()
        levels, counts = np.unique(values, return_counts=True)
        least, tied = float(levels[0]), values == levels[0]
        typed = repr(least).removesuffix(".0")
        is_settled = own["censor"].lt(0).any() or "measured" in (codes.get(typed), codes.get(repr(least)))
        if counts[0] < 3 or len(levels) < 3 or least <= 0 or is_settled:
            continue
        side, where = SIDES[int(own["outflow"].iloc[0])], name_results(frame, own["row"][tied])
        problem = t"{counts[0]} {side} results are tied at their minimum, {typed} ({where}), "
        marks = dict(_marks(frame, own["row"].to_numpy(), tied, columns))
        for column, code in marks.items():
            if code not in codes:
                labels = dict.fromkeys(sorted(set(as_text(frame[column])) - {""}), "measured")
                raise DataError(
                    t"{problem}and column {column!r} marks them with {code!r}. If that is a non-detect, give "
                    t"{_codes(labels | {code: 'nondetect'})}; if not, give {_codes(labels)}."
                )
        # Coarse rounding piles results on the next few values too.
        if not marks and counts[0] >= max(5, 0.15 * len(values), 3 * counts[1:4].max()):
            below, measured = (_codes({typed: meaning}) for meaning in ("nondetect", "measured"))
            raise DataError(
                t"{problem}and may be non-detects. If they are, give {below} and "
                t"{Option('detection_limit', least)}; if not, give {measured}."
            )


def _marks(
    frame: pd.DataFrame, rows: np.ndarray, tied: np.ndarray, columns: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Each column with a code that all the tied results have, and few others."""
    for column in columns:
        own = as_text(frame[column].iloc[rows]).to_numpy()
        code = own[tied][0]
        marks_them = code and (own[tied] == code).all() and (own[~tied] == code).sum() <= tied.sum() / 5
        if marks_them and frame[column].nunique() <= MOST_CODES:
            yield column, code


def _codes(meanings: dict[str, str]) -> Option:
    flags = " ".join(f'--codes "{code}={meaning}"' for code, meaning in meanings.items())
    return Option("codes", python=f"codes={meanings}", flag=flags)
