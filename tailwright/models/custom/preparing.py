"""From a table to a custom model's records, by running the user's function on it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.plain_graph import dims_of, imputed_of, lines_of
from tailwright.inference.graphs import Occasion, fingerprint
from tailwright.inference.observed import observed_variables
from tailwright.models.custom.case import CustomCase, input_name
from tailwright.models.custom.gaps import UnfilledGapError
from tailwright.models.custom.graph import (
    count_columns,
    examine,
    make_graph,
    may_read_values,
    observed_columns,
)
from tailwright.models.custom.table import ModelColumns
from tailwright.naming import name_rows

if TYPE_CHECKING:
    from tailwright.models.custom.model import Custom


def prepare(model: Custom, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[CustomCase | DataError]:
    table = ModelColumns(frame, model.groups)
    # A first pass on the largest group finds the columns; only then is it known which rows are complete.
    largest = max(groups, key=len)
    _, table.used = make_graph(
        model.define, lambda name: table.stand_in(name, largest), table.levels(largest)
    )
    checked = [_rows_to_fit(model, table, rows) for rows in groups]
    usable = [rows for rows in checked if not isinstance(rows, DataError)]
    if not usable:
        return [error for error in checked if isinstance(error, DataError)]
    exchangeable, like = _examine(model, table, max(usable, key=len))
    return [
        rows if isinstance(rows, DataError) else _case(model, table, rows, given, exchangeable, like)
        for given, rows in zip(groups, checked, strict=True)
    ]


def _rows_to_fit(model: Custom, table: ModelColumns, rows: np.ndarray) -> np.ndarray | DataError:
    try:
        if model.missing == "drop":
            return table.complete(rows)
        table.require_complete(rows, may_have_gaps=set(table.used).difference(model.groups))
    except DataError as error:
        return error
    return rows


def _examine(model: Custom, table: ModelColumns, rows: np.ndarray) -> tuple[bool, CustomCase]:
    """Whether the rows may be sorted, and a record with all that holds for every data set."""
    trial = table.case(rows, rows, sort=False)
    trial.inputs.update({input_name(name): table.stand_in(name, rows) for name in table.gaps(rows)})
    graph = model.as_written(trial)
    if model.expected not in (None, *graph.named_vars):
        raise ValueError(f"The model has no variable {model.expected!r}. Name it with pm.Deterministic.")
    exchangeable, per_row = examine(graph, table.used, np.random.default_rng(0))
    occasion = Occasion()
    dims, digest = dims_of(graph), fingerprint(graph, trial.inputs, occasion)
    responses = observed_columns(graph, table.used)
    return exchangeable, replace(
        trial,
        dims=dims,
        coords={name: list(map(str, own)) for name, own in graph.coords.items() if own},
        equations=lines_of(graph),
        graph_digest=digest,
        shared_digest=digest if _ignores_values(model, trial, digest, occasion) else None,
        per_row=per_row,
        deterministics=[variable.name for variable in graph.deterministics],
        responses=responses,
        counts=count_columns(graph, table.used),
        effects={
            name: [rv.name for rv in graph.free_RVs if dims.get(rv.name, [""])[0] == name]
            for name in model.groups
            if name not in responses.values()  # the categories of a response are no groups
        },
    )


def _case(
    model: Custom, table: ModelColumns, rows: np.ndarray, given: np.ndarray, sort: bool, like: CustomCase
) -> CustomCase | DataError:
    own, notes = table.case(rows, given, sort), []
    if len(rows) < len(given):
        notes.append(f"Left out for an empty cell: {name_rows(table.frame, np.setdiff1d(given, rows))}.")
    case = replace(like, inputs=own.inputs, rows=own.rows, coords=like.coords | own.coords, notes=notes)
    try:
        table.require_whole(rows, case.counts)
        if table.gaps(rows):
            case = _with_gaps(model, case, table, rows)
    except DataError as error:
        return error
    if case.shared_digest is None:
        # A function that looks at the data's values gives each data set a model of its own.
        with suppress(Exception):  # fitting meets the same error, and reports it for this data set alone
            return replace(case, equations=lines_of(model.as_written(case)))
    return case


def _with_gaps(model: Custom, case: CustomCase, table: ModelColumns, rows: np.ndarray) -> CustomCase:
    places = {name: name_rows(table.frame, rows[empty]) for name, empty in table.gaps(rows).items()}
    try:
        graph = model.build(case)
    except UnfilledGapError as error:
        name = error.column
        raise DataError(
            t"{name!r} is empty at {places[name]}, and the model does not fill it. Give it a distribution with "
            t"observed=data[{name!r}], whose parameters and priors do not read that column. Or remove those "
            t"rows, or use {Option('missing', 'drop')}."
        ) from error
    observed = observed_variables(graph).values()
    return replace(
        case,
        imputed=imputed_of(graph),
        skipped=[own.name for own in observed if own.gaps is not None and not own.is_imputed],
        notes=[f"Kept for the model to fill: {name} is empty at {where}." for name, where in places.items()],
    )


def _ignores_values(model: Custom, case: CustomCase, digest: str, occasion: Occasion) -> bool:
    try:
        # Trying other data would miss a branch that only a narrow range of values takes.
        return not may_read_values(model.define) and all(
            fingerprint(model.as_written(other), case.inputs, occasion) == digest
            for other in _other_data(case)
        )
    except Exception:  # only a function that looks at its data could object to them
        return False


def _other_data(case: CustomCase) -> Iterator[CustomCase]:
    """Cases as unlike this one as can be, in both directions, and one with a zero, a fraction and a tie."""
    large = 1e9 * (1 + np.arange(5003) ** 2)
    for numbers, levels in ((-large[:2], 2), (large, 1009), (np.array([0, -1, 0.5, 0.5]), 2)):
        codes = np.arange(len(numbers)) % levels
        inputs = {
            name: (codes if values.dtype.kind == "i" else numbers).astype(values.dtype)
            for name, values in case.inputs.items()
        }
        yield replace(case, inputs=inputs, coords={name: list(range(levels)) for name in case.coords})
