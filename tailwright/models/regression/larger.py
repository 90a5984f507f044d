"""A regression's design, copied into new groups or into more rows of the present ones."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.case import TableRows
from tailwright.models.parts.formulas.dates import DAYS_IN_A_YEAR
from tailwright.models.parts.formulas.rows import MAX_ROWS, canonical_order
from tailwright.models.parts.formulas.table import as_labels
from tailwright.models.parts.predictors.records import StoredColumn
from tailwright.models.regression.case import TIME, RegressionCase

if TYPE_CHECKING:
    from tailwright.models.regression.prediction import Predictions


def enlarged(predictions: Predictions, times: float, more: str | None) -> RegressionCase:
    """Each added row has the predictors, limits and gaps of a present one."""
    model, case, table = predictions.model, predictions.case, predictions.table
    predictors, groups = predictions.columns
    series = [own.text for own in model.series]
    renamed = [name for name in dict.fromkeys([*series, *groups]) if name not in predictors]
    more = more or ("groups" if renamed else "rows")
    if more not in ("groups", "rows"):
        raise ValueError(f'For a regression, more must be "groups" or "rows", not {more!r}.')
    if more == "groups" and not renamed:
        raise DataError(t"The model has no groups to add to. Give {Option('more', 'rows')}.")
    if times * len(table) > MAX_ROWS:
        raise DataError(f"That makes {times * len(table):,.0f} rows, and the limit is {MAX_ROWS:,}.")
    units = np.arange(len(table))
    if more == "groups":
        units = (
            table.groupby(min(renamed, key=lambda name: table[name].nunique()), observed=True)
            .ngroup()
            .to_numpy()
        )
    count = int(units.max()) + 1
    whole, rest = divmod(max(round(times * count), count + 1), count)
    in_last = np.flatnonzero(np.isin(units, np.arange(rest) * count // max(rest, 1)))
    like = np.concatenate([np.tile(np.arange(len(table)), whole), in_last])
    copy = np.arange(len(like)) // len(table)
    larger = table.iloc[like].reset_index(drop=True)
    if more == "groups":
        for name in renamed:
            labels = as_labels(larger[name])
            larger[name] = as_labels(pd.Series(copy * len(labels.categories) + labels.codes))
    elif case.process:  # the series carry on
        delay = copy * (np.ptp(table[TIME]) + 2 * case.process.tau_range[0])
        larger[TIME] += delay
        if model.time in predictors and larger[model.time].dtype != "category":
            larger[model.time] += delay / (DAYS_IN_A_YEAR if model.time in case.encoder.first_years else 1)
    order = canonical_order(larger[[*series, TIME]]) if case.process else np.arange(len(like))
    larger, like, numbers = larger.iloc[order], like[order], np.arange(len(like))
    gaps = []
    for own in case.gaps:
        places = pd.Index(own.rows).get_indexer(like)
        slopes = {part: values[:, places[places >= 0]] for part, values in own.slopes.items()}
        gaps.append(
            replace(own, rows=numbers[places >= 0], unknown=own.unknown[places[places >= 0]], slopes=slopes)
        )
    return replace(
        case,
        rows=TableRows.of(len(like), numbers, numbers),
        columns={name: StoredColumn.of(larger[name]) for name in larger},
        encoder=replace(case.encoder, group_labels={}),
        gaps=gaps,
        y=case.y[like],
        ends=None if case.ends is None else case.ends[:, like],
        which=None if case.which is None else case.which[like],
    )
