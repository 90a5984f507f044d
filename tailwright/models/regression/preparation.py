"""From a user's frame to a proportion model's record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwright.data.columns import find_column, name_rows
from tailwright.data.columns.percentages import without_percent_signs
from tailwright.errors import DataError, Option
from tailwright.fitting.case import TableRows
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.rows import canonical_order, complete_positions, read_table_for
from tailwright.models.parts.predictors.pilot import Pilot, Working, for_precision
from tailwright.models.parts.predictors.preparation import PredictorBuilder
from tailwright.models.parts.predictors.records import StoredColumn
from tailwright.models.parts.priors import prior_inputs
from tailwright.models.parts.rounding import recording_step
from tailwright.models.regression.case import FAMILY_PARTS, ProportionCase, term_inputs, terms_of

if TYPE_CHECKING:
    from tailwright.models.regression.model import Proportion

HOW_TO_DECLARE = t"If these are percentages, say so with {Option('percent', True, flag='--percent')}."


def read_frame(model: Proportion, frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that the formulas use."""
    column, frame = find_column(frame, model.response.columns[0]), frame.copy(deep=False)
    frame[column], signed = without_percent_signs(frame[column])
    if signed.any() and not model.percent:
        raise DataError(t"{column} has per cent signs, at {name_rows(frame, signed)}. {HOW_TO_DECLARE}")
    return read_table_for(frame, list(model.formulas.values()), model.response)


def case_of_table(model: Proportion, table: pd.DataFrame) -> ProportionCase:
    """Its complete rows, in an order that does not depend on the user's."""
    positions, notes = complete_positions(table)
    complete = table.iloc[positions]
    y, order = _proportions(model, complete), canonical_order(complete)
    if model.percent and y.max() <= 0.01:
        notes.append(
            f"{model.response.text} was read as per cent, and no value is above 1%. Is it a fraction already?"
        )
    rows = TableRows.of(len(table), positions[order], complete.index[order])
    return make_case(model, complete.iloc[order], y[order], rows, notes)


def _proportions(model: Proportion, table: pd.DataFrame) -> np.ndarray:
    values, top = Encoder().numbers(model.response, table), model.top
    # Sums and ratios of recorded shares can miss a bound by a rounding error.
    y = np.where(np.abs(values / top - 1) < 1e-14, 1.0, values / top)
    if (outside := (y < 0) | (y > 1)).any():
        is_like_percent = not model.percent and values.min() >= 0 and values.max() <= 100
        remedy = (
            HOW_TO_DECLARE if is_like_percent else "Correct the values there, or leave empty what is missing."
        )
        raise DataError(
            t"{model.response.text} must lie between 0 and {top}, but runs from {values.min():g} to "
            t"{values.max():g}: see {name_rows(table, outside)}. {remedy}"
        )
    return y


def make_case(
    model: Proportion, table: pd.DataFrame, y: np.ndarray, rows: TableRows, notes: Sequence[str] = ()
) -> ProportionCase:
    inside, is_censored = (y > 0) & (y < 1), model.boundary == "censored"
    if len(np.unique(y[inside])) < 3:
        raise DataError(
            f"{model.response.text} has fewer than 3 different values between 0 and {model.top:g}. "
            "This model is for continuous proportions; yes/no outcomes need logistic regression."
        )
    limits = _censoring_limits(model, y, y[inside]) if is_censored else [0.0, 1.0]
    terms, builder = terms_of(y, limits, not is_censored), PredictorBuilder(table, model.priors)

    def add(part: str, used: np.ndarray, working: Working, start: float) -> Pilot:
        return builder.add(part, model.formulas[part], model.defaults[part], used, working, start)

    # For the pilot alone, a censored value lies halfway between its limit and the bound.
    used = np.flatnonzero(inside | is_censored)
    values = np.where(inside, y, np.clip(y, limits[0] / 2, (1 + limits[1]) / 2))[used]
    family, middle = model.distribution, float(np.median(values))
    working = _for_quantile(values, model.quantile) if family.models_quantile else _for_mean(values)
    location = add("location", used, working, np.log(middle / (1 - middle)))
    guess = np.log(family.rough_precision(location.dispersion, middle))
    add("precision", used, for_precision(location, guess, 2 if family.models_quantile else 1), guess)
    for term in terms:
        if term.parts != FAMILY_PARTS:
            odds = term.values.sum() / (1 - term.values).sum()
            add(term.parts[0], term.rows, _for_mean(term.values, binary=True), np.log(odds))
    builder.check_levels_of_priors()

    shape_priors = prior_inputs({name: prior for name, (_, prior) in model.shapes.items()})
    return ProportionCase(
        inputs=shape_priors | builder.inputs | term_inputs(terms),
        rows=rows,
        dims=builder.dims,
        coords=builder.coords,
        columns={name: StoredColumn.of(table[name]) for name in table},
        encoder=builder.encoder,
        predictors=builder.predictors,
        y=y,
        limits=limits,
        notes=[*notes, *_boundary_notes(y, limits, model.top)],
    )


def _censoring_limits(model: Proportion, y: np.ndarray, recorded: np.ndarray) -> list[float]:
    """Unless the step is given, the limits lie just beyond the most extreme values that were recorded."""
    if model.resolution:
        limits = [model.resolution / model.top / 2, 1 - model.resolution / model.top / 2]
    else:
        step = min(recording_step(recorded), recorded.min(), 1 - recorded.max())
        limits = [recorded.min() - step / 2, recorded.max() + step / 2]
    return [float(limits[bound] if (y == bound).any() else bound) for bound in (0, 1)]


def _boundary_notes(y: np.ndarray, limits: Sequence[float], top: int) -> list[str]:
    notes = []
    for bound, side in ((0, "below"), (1, "above")):
        if count := int((y == bound).sum()):
            is_mass = limits[bound] == bound
            how = "modelled as a point mass" if is_mass else f"censored: {side} {limits[bound] * top:g}"
            notes.append(f"{count:,} of {len(y):,} values are exactly {bound * top}, {how}.")
    return notes


def _for_mean(y: np.ndarray, binary: bool = False) -> Working:
    """Quasi-likelihood with variance proportional to m(1 − m)."""

    def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, float]:
        mean = expit(np.clip(eta, -200, 34))
        variance = mean * (1 - mean)
        pearson = ((y - mean) ** 2 / variance).sum() / freedom
        dispersion = 1.0 if binary else float(np.clip(pearson, 1e-12 * variance.max(), 1))
        return eta + np.clip((y - mean) / variance, -30, 30), variance / dispersion, dispersion

    return working


def _for_quantile(y: np.ndarray, q: float) -> Working:
    """Student-t regression on logit y, moved to the quantile."""
    logits = np.log(y / (1 - y))

    def working(eta: np.ndarray, freedom: float) -> tuple[np.ndarray, np.ndarray, float]:
        centre, level = np.quantile(logits - eta, [0.5, q])
        errors = logits - eta - centre
        dispersion = max(float((1.2 * np.abs(errors).mean()) ** 2 * len(y) / freedom), 1e-12)
        tempered = errors * 1.5 / (1 + errors**2 / (6 * dispersion))
        return eta + level + tempered, np.full(len(y), 1 / dispersion), dispersion

    return working
