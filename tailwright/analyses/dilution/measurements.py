"""What is known of each predictor's measurement error."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tailwright.analyses.linear.rows import LinearRows, is_constant, linear_formula, read_rows
from tailwright.data.columns import find_column, name_rows
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns, read_numbers
from tailwright.naming import join_words, name_source

MAX_NOISY, MAX_CELLS = 30, 100_000_000
LEAST_REPEATS = 3
RANGES = {
    "error_variance": ("an error variance of 0 or more", lambda value: 0 <= value < inf),
    "reliability": ("a reliability above 0 and at most 1", lambda value: 0 < value <= 1),
    "variance_ratio": ("a positive variance ratio", lambda value: 0 < value < inf),
}


class Measurements:
    """Arrays have a row for each unit, and a column for each noisy predictor and, last, the outcome."""

    def __init__(self, rows: LinearRows, noisy: list[int], sources: list[str]) -> None:
        """`noisy` are columns of `rows.x`, and `sources` say where the knowledge of each one's error came from."""
        self.rows, self.noisy, self.sources = rows, noisy, sources
        units, width = len(rows.y), len(noisy) + 1
        if len(noisy) > MAX_NOISY or units * width**2 > MAX_CELLS:
            raise DataError(
                f"{len(noisy)} predictors have error, in {units:,} rows. The limits are {MAX_NOISY}, and "
                f"{MAX_CELLS:,} for rows × (such predictors + 1)²."
            )
        self.stated = np.zeros((units, width))  # error variances that were given
        self.unreliability = np.zeros(width)  # error variances that were given as shares of the variance
        self.ratios = np.ones(width)  # the outcome's error variance over each column's
        self.within = np.zeros((units, width, width))  # the scatter of the repeats about their mean
        self.counts = np.ones((units, width))  # of the repeats


def measure(formula: str, frame: pd.DataFrame, given: Mapping[str, Any]) -> Measurements:
    """`given` holds options of `correct_dilution`, each for one predictor or by predictor."""
    parsed, _ = linear_formula(formula, frame)
    variables = [variable.text for variable in parsed.predictors]
    known: dict[str, tuple[str, Any]] = {}
    for option, values in given.items():
        for name, value in _by_predictor(option, values, variables).items():
            if name in known:
                raise DataError(f"The error of {name} is given twice. Give it once.")
            known[name] = option, value

    averaged, extra, repeats = frame, pd.DataFrame(index=frame.index), {}
    for name, (option, value) in known.items():
        if option == "repeats":
            if parsed.predictors[variables.index(name)].columns != [name]:
                raise DataError(
                    f"The repeats must be of a plain predictor. Work out {name} for each repeat first."
                )
            averaged, repeats[name] = _mean_of_repeats(averaged, name, value)
            # Units with equal means can differ in their repeats, which must then settle their order.
            for number, column in enumerate(value):
                extra[f"`{name}` {number}"] = np.nan_to_num(read_numbers(frame, column), nan=inf)
        elif option == "error_variance" and isinstance(value, str):
            extra[f"`{value}`"] = variances = read_numbers(frame, value)
            if (variances < 0).any():
                raise DataError(
                    t"Column {value!r} has a negative variance at {name_rows(frame, variances < 0)}."
                )
        elif not (isinstance(value, Real) and RANGES[option][1](value)):
            raise DataError(f"{name} needs {RANGES[option][0]}, not {value!r}.")
    rows = read_rows(formula, averaged, extra)

    names = sorted(known, key=variables.index)
    found = Measurements(rows, [_column_of(name, rows) for name in names], [known[name][0] for name in names])
    for j, name in enumerate(names):
        option, value = known[name]
        if option == "repeats":
            found.within[:, j, j], found.counts[:, j] = _scatter(repeats[name][rows.positions], name)
        elif option == "error_variance":
            found.stated[:, j] = rows.table[f"`{value}`"] if isinstance(value, str) else value
        elif option == "reliability":
            found.unreliability[j] = 1 - value
        else:
            found.ratios[j] = value
    return found


def measure_equally(formula: str, frame: pd.DataFrame) -> Measurements:
    """Every numeric predictor has the outcome's error variance."""
    rows = read_rows(formula, frame)
    numeric = [variable.text for variable in rows.formula.predictors if variable.text in rows.names]
    if not numeric:
        raise DataError("Total least squares needs a numeric predictor.")
    return Measurements(rows, [_column_of(name, rows) for name in numeric], ["tls"] * len(numeric))


def measure_units(formula: str, frame: pd.DataFrame, unit: str) -> Measurements:
    """Rows with the same `unit` repeat its measurement, and are averaged."""
    linear_formula(formula, frame)
    check_labels(frame, unit, may_be_numbers=False)
    rows = read_rows(formula, frame, read_columns(frame, [unit], ()).set_axis([f"`{unit}`"], axis=1))
    _, first, owner, counts = np.unique(
        as_labels(rows.table[f"`{unit}`"]).codes, return_index=True, return_inverse=True, return_counts=True
    )
    _require_repeats(counts, f"the units in {unit!r}")
    values = np.column_stack([rows.x, rows.y])
    changes = values != values[first][owner]
    noisy = np.flatnonzero(changes[:, :-1].any(axis=0)).tolist()
    if not noisy:
        raise DataError(f"No predictor differs between rows of the same {unit!r}, so they show no error.")
    for variable in rows.formula.predictors:
        cells = rows.table[variable.columns[0]]
        if variable.is_factor_call or cells.dtype == "category":
            codes = as_labels(cells).codes
            if (changed := codes != codes[first][owner]).any():
                raise DataError(
                    t"{variable.text} changes within one {unit!r}, at {name_rows(rows.table, changed)}. "
                    t"Repeated measurements of a unit must share its labels."
                )
    means = pd.DataFrame(values).groupby(owner).mean().to_numpy()
    if is_constant(means).any():
        name = [*rows.names, rows.outcome][is_constant(means).argmax()]
        raise DataError(f"{name} has the same mean in every {unit!r}, so the units give it no slope.")
    note = f"{len(owner):,} rows were averaged into {len(counts):,} units of {unit}."
    units = replace(rows, x=means[:, :-1], y=means[:, -1], notes=[*rows.notes, note])
    found = Measurements(units, noisy, ["repeats"] * len(noisy))
    departures = (values - means[owner])[:, [*noisy, -1]]
    for j, column in enumerate(departures.T):
        np.add.at(found.within[:, j], owner, column[:, None] * departures)
    found.counts[:] = counts[:, None]
    return found


def with_repeats_averaged(formula: str, frame: pd.DataFrame, repeats: Any) -> pd.DataFrame:
    variables = [variable.text for variable in linear_formula(formula, frame)[0].predictors]
    for name, columns in _by_predictor("repeats", repeats, variables).items():
        frame, _ = _mean_of_repeats(frame, name, columns)
    return frame


def _mean_of_repeats(frame: pd.DataFrame, name: str, columns: Any) -> tuple[pd.DataFrame, np.ndarray]:
    """The frame with the mean of the repeats as `name`, and the repeats freed of their columns' offsets."""
    listed = isinstance(columns, Sequence | pd.Index | np.ndarray) and not isinstance(columns, str)
    found = [find_column(frame, column) for column in columns] if listed else []
    if len(set(found)) < max(len(found), 2):
        raise DataError(f"The repeats of {name} must be two or more different columns, not {columns!r}.")
    values = np.column_stack([read_numbers(frame, column) for column in found])
    seen = ~np.isnan(values)
    counts = seen.sum(axis=1, keepdims=True)
    shares = seen / np.maximum(counts, 1)

    def means(values: np.ndarray) -> np.ndarray:
        return np.where(counts > 0, np.nansum(values * shares, axis=1, keepdims=True), np.nan)

    if name in frame and name not in found:
        gaps = np.abs(read_numbers(frame, name) - means(values)[:, 0])
        if (gaps > 0.01 * values[seen].std()).any():
            raise DataError(
                t"Column {name!r} of {name_source(frame)} is not the mean of {join_words(found)}. If it is one of "
                t"the repeats, list it among them; if not, give their mean another name in the formula."
            )
    # An occasion or instrument that reads high for every unit is no noise.
    normal = np.diag(seen.sum(axis=0)) - seen.T @ shares
    offsets = np.linalg.lstsq(normal, np.nansum(values - means(values), axis=0), rcond=1e-10)[0]
    values = values - (offsets - offsets @ shares.sum(axis=0) / max(shares.sum(), 1))
    frame = frame.copy(deep=False)
    frame[name] = means(values)[:, 0]
    return frame, values


def _scatter(values: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    counts = (~np.isnan(values)).sum(axis=1)
    _require_repeats(counts, name)
    dof = (counts - 1).sum()
    # The columns' offsets took some of the degrees of freedom.
    restored = dof / max(dof - (~np.isnan(values)).any(axis=0).sum() + 1, 1)
    return np.nanvar(values, axis=1) * counts * restored, counts


def _require_repeats(counts: np.ndarray, what: str) -> None:
    if (repeated := np.count_nonzero(counts > 1)) < LEAST_REPEATS:
        raise DataError(
            f"To estimate the error of {what}, at least {LEAST_REPEATS} units must be measured more than once, "
            f"and {repeated} were."
        )


def _by_predictor(option: str, values: Any, variables: list[str]) -> dict[str, Any]:
    if not isinstance(values, Mapping | pd.Series):
        if len(variables) > 1:
            raise DataError(
                t"The formula has several predictors, so say which of {join_words(variables)} "
                t"the value of {Option(option)} is for."
            )
        return {variables[0]: values}
    spelled = {"".join(name.split()).casefold(): name for name in variables}
    named = {}
    for key, value in values.items():
        name = key if key in variables else spelled.get("".join(str(key).split()).strip("`").casefold())
        if name is None or name in named:
            fault = (
                "is given twice" if name else f"is not among the predictors, {join_words(variables, most=30)}"
            )
            raise DataError(f"{key!r} {fault}.")
        named[name] = value
    return named


def _column_of(name: str, rows: LinearRows) -> int:
    if name not in rows.names:
        raise DataError(
            f"{name} must be numeric, and a term of its own, to be corrected for measurement error."
        )
    columns = next(set(variable.columns) for variable in rows.formula.predictors if variable.text == name)
    if sum(any(columns & set(variable.columns) for variable in term) for term in rows.formula.terms) > 1:
        raise DataError(
            f"The error of {name} would reach more than one term of the formula, which this correction cannot "
            "follow. Keep it out of interactions and powers."
        )
    return rows.names.index(name)
