"""Average marginal effects and contrasts between levels, in percentage points."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from tailwright.errors import DataError
from tailwright.models.parts.formulas.table import number_label
from tailwright.models.regression.prediction import Predictions
from tailwright.naming import suggest


@dataclass(frozen=True)
class AverageEffect:
    term: str
    contrast: str  # "b − a", or "per unit"
    draws: np.ndarray


def levels_of(predictions: Predictions, column: str) -> dict[str, Any] | None:
    """A predictor's levels by label, with the reference first, or None if it is continuous."""
    if column not in predictions.columns[0]:
        raise DataError(f"{column!r} is not a predictor. {suggest(column, predictions.columns[0])}")
    values, levels = predictions.table[column], predictions.case.encoder.levels
    for formula in predictions.model.formulas.values():
        for variable in formula.predictors:
            if variable.columns == [column] and (labels := levels.get(variable.text)):
                is_number = variable.is_factor_call and values.dtype != "category"
                return {label: float(label) if is_number else label for label in labels}
    distinct = np.unique(values)
    return {number_label(value): value for value in distinct} if len(distinct) == 2 else None


def effects_of(
    predictions: Predictions, column: str, quantile: float | None, all_pairs: bool = False
) -> list[AverageEffect]:
    if levels := levels_of(predictions, column):
        means = {label: 100 * predictions.average(column, value, quantile) for label, value in levels.items()}
        pairs = list(combinations(means, 2))[: None if all_pairs else len(means) - 1]
        return [
            AverageEffect(column, f"{later} − {first}", means[later] - means[first]) for first, later in pairs
        ]
    whole, values = predictions.table[column], predictions.averaged_rows[column].to_numpy()
    variables = [v for f in predictions.model.formulas.values() for v in f.predictors if column in v.columns]
    # A transformation can be infinitely steep at the edge of the data, as sqrt(x) is at 0: there, take a chord.
    reach = whole.std() * (1e-5 if all(variable.text == column for variable in variables) else 0.5)
    low, high = values - reach, values + reach
    if reach > 1e-5 * whole.std():
        low, high = np.maximum(low, whole.min()), np.minimum(high, whole.max())
    change = predictions.average(column, high, quantile) - predictions.average(column, low, quantile)
    return [AverageEffect(column, "per unit", 100 * change / (high - low).mean())]
