"""From the rows of a user's table to a regression's record."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError, Option
from tailwright.fitting.case import TableRows
from tailwright.models.parts.families.base import Responses, Symmetric
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.rows import canonical_order, complete_positions
from tailwright.models.parts.formulas.terms import term_name
from tailwright.models.parts.predictors.gaps import GapFiller, fillable
from tailwright.models.parts.predictors.preparation import MAX_EFFECTS_PER_GROUP, PredictorBuilder
from tailwright.models.parts.predictors.records import StoredColumn
from tailwright.models.parts.priors import prior_inputs
from tailwright.models.regression import problems
from tailwright.models.regression.case import (
    MASSES,
    SE,
    TRIALS,
    PriorScales,
    RegressionCase,
    UnmeasuredRows,
    censored_at,
    in_masses,
    rows_of,
    term_inputs,
    terms_of,
)
from tailwright.models.regression.nudges import restore_bounds
from tailwright.models.regression.pilots import Pilots
from tailwright.models.regression.responses import boundary_notes, censoring_limits, modelled_ends, trials_of
from tailwright.models.regression.separation import unbounded_coefficients
from tailwright.models.regression.serial import make_process, serial_inputs
from tailwright.models.regression.table import RegressionTable
from tailwright.naming import counted, join_words, quote, quoted_option

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression


def case_of(source: RegressionTable, positions: np.ndarray) -> RegressionCase:
    """Its usable rows, in an order that does not depend on the user's."""
    model, (table, typed, notes) = source.model, source.select(positions)
    if model.distribution.describes == "successes":
        table[TRIALS] = trials_of(model, table)
        table.loc[(table[TRIALS] == 0) & (table[source.name] == 0), source.name] = np.nan  # nothing was tried
    may_fill = fillable(
        table, list(model.formulas.values()), exclude=[*model.response.columns, *source.dated]
    )
    filled = may_fill if model.missing == "model" else []
    kept, left_out = complete_positions(
        source.shown_as(table.drop(columns=[*filled, TRIALS], errors="ignore"))
    )
    notes += [*left_out, *problems.gap_notes(model, table, may_fill)]

    ends = modelled_ends(model, table.iloc[kept], typed[kept])
    if model.distribution.describes == "proportions":
        ends, on_ties = restore_bounds(ends, model.top)
        notes += on_ties
    if model.se and (negative := table[SE].iloc[kept] < 0).any():
        raise DataError(t"{model.se} is negative at {name_rows(table.iloc[kept], negative)}. Correct it.")
    order = _order(model, table.iloc[kept], ends)
    kept, ends = kept[order], ends[:, order]
    rows, fitted = TableRows.of(len(table), kept, table.index[kept]), table.iloc[kept]
    if model.percent and np.abs(ends[np.isfinite(ends)]).max() <= 0.01:
        notes.append(
            f"{model.response.text} was read as per cent, and no value is above 1%. Is it a fraction already?"
        )
    encoder = Encoder(first_years={name: int(fitted[name].min()) for name in source.dated})
    case, pilots = make_case(model, fitted, ends, rows, encoder, source.time_unit, notes)
    case = replace(case, unmeasured=_unmeasured(model, table, fitted, case.encoder))
    others = source.given.iloc[positions[kept]]
    lacks = problems.untreated(model, case, pilots, others, source.used)
    return replace(case, problems=problems.treated(model, case, pilots), lacks=lacks)


def _order(model: Regression, table: pd.DataFrame, ends: np.ndarray) -> np.ndarray:
    order = canonical_order(table.assign(**{"(low)": ends[0], "(high)": ends[1]}))
    if not model.time:
        return order
    # Sorted replicates would each look high to the one before, so they are shuffled, always in the same way.
    order = np.random.default_rng(0).permutation(order)
    return order[canonical_order(table.iloc[order, : len(model.series) + 1 + bool(model.responses)])]


def _unmeasured(
    model: Regression, table: pd.DataFrame, fitted: pd.DataFrame, encoder: Encoder
) -> UnmeasuredRows | None:
    """Those that can be predicted: with every predictor, and with no level that the fitted rows lack."""
    own = [name for name in (*model.response.columns, SE, TRIALS) if name in table]
    chosen = table[model.response.columns].isna().any(axis=1) & table.drop(columns=own).notna().all(axis=1)
    for formula in model.formulas.values():
        for variable in (*formula.predictors, *formula.offsets):
            if encoder.is_categorical(variable, fitted):
                chosen &= table[variable.columns[0]].isin(fitted[variable.columns[0]].unique())
            elif variable.function not in ("poly", "season"):
                chosen &= np.isfinite(encoder.unchecked_numbers(variable, table))
    if not len(positions := np.flatnonzero(chosen)):
        return None
    columns = {name: StoredColumn.of(table[name].iloc[positions]) for name in table}
    return UnmeasuredRows(TableRows.of(len(table), positions, table.index[positions]), columns)


def make_case(
    model: Regression,
    table: pd.DataFrame,
    ends: np.ndarray,
    rows: TableRows,
    encoder: Encoder,
    time_unit: str,
    notes: Sequence[str] = (),
    scales: PriorScales | None = None,
) -> tuple[RegressionCase, Pilots]:
    """`ends` are the rows' `Responses.low` and `high`. With `scales`, the priors do not follow these responses."""
    family, describes = model.distribution, model.distribution.describes
    which, names = _number_responses(model, table, encoder)
    trials, se = (table[name].to_numpy() if name in table else None for name in (TRIALS, SE))
    responses, zero = (
        Responses(ends[0], ends[1], which, trials, se),
        float(model.transformation.forward(np.float64(0))),
    )
    y = responses.middles()
    masses = in_masses(responses, describes, model.formulas, zero)
    _require_information(model, responses, masses, names)
    parts = [part for part in model.formulas if masses.get(f"{part}s", np.True_).any()]
    limits = censoring_limits(model, y)
    responses = censored_at(responses, limits)
    terms, notes = terms_of(responses, describes, parts, zero), list(notes)
    if describes == "proportions":
        notes += boundary_notes(y, limits, model.top)
    elif model.zeros and "zero" not in parts:
        notes.append("No value is zero, so the formula for zeros is not used.")

    filler = GapFiller(table, model.formulas, encoder, model.series)
    table = filler.filled
    _check_groups(model, table, encoder)
    builder = PredictorBuilder(table, model.priors, encoder, which)
    pilots = Pilots(model, builder, responses, terms, scales)
    process = None
    if model.time:
        # A family of the user's may have another density than its parent's, which the filter would assume.
        is_filtered = isinstance(family, Symmetric) and isinstance(model.family, str)
        process = make_process(model, table, encoder, names, time_unit, pilots.scales, is_filtered)
    pilots.run(process)
    builder.check_levels_of_priors([name for name, _, _ in process.prior_lines()] if process else [])

    inputs = prior_inputs({name: prior for name, (_, prior) in model.shapes.items()}) | builder.inputs
    if family.rho_name == "sigma" and "nu" in family.shapes:
        sigma = builder.predictors["sigma"]
        inputs["sigma_is_intercept"] = np.array([sigma.is_intercept(name) for name in sigma.names], float)
    gaps, gap_inputs = filler.records(
        builder.predictors, pilots.formulas, {p: rows_of(terms, p) for p in parts}
    )
    latent: list[str] = []
    is_integrated = process and process.is_filtered
    inputs |= gap_inputs | term_inputs([term for term in terms if term.name in MASSES or not is_integrated])
    if process:
        more, latent = serial_inputs(process, pilots)
        inputs |= more
    bounds = unbounded_coefficients(builder.predictors["location"], pilots, describes)
    case = RegressionCase(
        inputs=inputs,
        rows=rows,
        latent=latent,
        dims=builder.dims,
        coords=builder.coords,
        columns={name: StoredColumn.of(table[name]) for name in table},
        encoder=encoder,
        predictors=builder.predictors,
        reduced=pilots.reduced,
        gaps=gaps,
        y=y,
        limits=limits,
        notes=[*notes, *builder.notes, *filler.notes],
        describes=describes,
        zero=zero,
        ends=None if np.array_equal(*ends) else ends,
        which=which if names else None,
        scales=pilots.scales,
        process=process,
        bounds=bounds,
    )
    return case, pilots


def _number_responses(
    model: Regression, table: pd.DataFrame, encoder: Encoder
) -> tuple[np.ndarray, list[str]]:
    if not model.responses:
        return np.zeros(len(table), int), []
    if not 2 <= (count := table[model.responses].nunique()) <= MAX_EFFECTS_PER_GROUP:
        remedy = (
            t"Fit each with {quoted_option('by', model.responses)}."
            if count > 1
            else t"Leave out the option."
        )
        raise DataError(
            t"{Option('responses')} takes 2 to {MAX_EFFECTS_PER_GROUP} responses, and {model.responses} "
            t"has {count:,}. {remedy}"
        )
    return encoder.codes(model.formulas["location"].terms[0][0], table)


def _require_information(
    model: Regression, y: Responses, masses: dict[str, np.ndarray], names: list[str]
) -> None:
    describes, usable = model.distribution.describes, np.ones(len(y), bool)
    if describes == "proportions":
        usable = ~(y.is_measured & ((y.low == 0) | (y.low == 1)))
    elif masses:
        usable = ~masses["zeros"]
    for number, name in enumerate(names or [""]):
        own, text = y[usable & (y.which == number)], model.response.text + (name and f" for {quote(name)}")
        distinct = len(np.unique([own.low, own.high], axis=1).T)
        for side, end, word in ((own.low, own.high, "below"), (own.high, own.low, "above")):
            if len(own) and np.isinf(side).all():
                limits = model.top * model.transformation.backward(np.unique(end))
                raise DataError(
                    f"Every value of {text} is censored, so there is nothing to fit. All that is known is that they "
                    f"lie {word if model.transformation.is_increasing else 'beyond'} their limits "
                    f"({join_words([f'{limit:.4g}' for limit in limits])})."
                )
        if describes == "proportions" and distinct < 3:
            raise DataError(
                t"{text} has fewer than 3 different values between 0 and {model.top:g}. This model is for continuous "
                t"proportions; yes/no outcomes need logistic regression: {Option('family', 'binomial')}."
            )
        if describes == "values" and distinct < 3:
            remedy = t" For yes/no outcomes, use {Option('family', 'binomial')}." if distinct == 2 else t""
            raise DataError(
                t"{text} has {counted(distinct, 'different value')}, and needs at least 3.{remedy}"
            )
        if describes == "counts" and not own.high.any():
            raise DataError(f"{text} is 0 in every row, so there is nothing to fit.")


def _check_groups(model: Regression, table: pd.DataFrame, encoder: Encoder) -> None:
    """Where the mean fixes the spread, an effect for each row is one way to allow more."""
    for grouping in (own for formula in model.formulas.values() for own in formula.groupings):
        index, labels = encoder.groups(grouping.factor, table)
        has_noise = model.distribution.rho_name or (TRIALS in table and table[TRIALS].max() == 1)
        if 1 < len(labels) == len(index) and has_noise:
            raise DataError(
                f"Every row has its own {term_name(grouping.factor)}, so its effect cannot be told from the noise. "
                "Take it out."
            )
