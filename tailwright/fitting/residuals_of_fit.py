"""`Fit.residuals`."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from tailwright.diagnostics.residuals.scores import SIMULATIONS
from tailwright.errors import DataError
from tailwright.fitting.residual_source import ResidualSource
from tailwright.fitting.residuals import MIN_ROWS, Residuals, end_to_end
from tailwright.progress import task
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

SPELLINGS = {"leave-one-out": "loo"}


def source_of(fit: Fit, variable: str | None = None) -> ResidualSource:
    source = fit.model.classes().residuals(fit, variable)
    if variable is not None and not source.has_variables:
        raise ValueError("This model has one observed variable, so there is no variable to choose.")
    return source


@task("Computing residuals")
def residuals_of(fit: Fit, kind: str | None, seed: int, variable: str | None) -> Residuals:
    fit.require_reliable()
    source = source_of(fit, variable)
    kind = source.kinds[0] if kind is None else SPELLINGS.get(kind.replace("_", "-"), kind.replace("_", "-"))
    if kind not in source.kinds:
        raise ValueError(
            f"For this model, kind must be {' or '.join(map(repr, source.kinds))}, not {kind!r}."
        )
    if any(len(part.rows().positions) >= MIN_ROWS for part in source.parts().values()):
        return _by_variable(source, kind, seed)
    if (count := len(source.rows().positions)) < MIN_ROWS:
        raise DataError(f"Residuals need at least {MIN_ROWS} observed values, and there are {count}.")
    return _of_source(source, kind, seed)


def _of_source(source: ResidualSource, kind: str, seed: int) -> Residuals:
    rows, key = replace(source.rows(), origin=source.fit.origin), source.key
    scores, notes = source.scores(kind, generator_for(seed, (*key, "residuals")))
    if (faulty := np.isnan(scores.values)).any():
        raise DataError(t"The model's distribution cannot be evaluated at {rows.name(faulty)}.")

    @cache
    def simulate(new_groups: bool) -> np.ndarray:
        return source.simulate(SIMULATIONS, new_groups, generator_for(seed, (*key, "simulations")))

    fit, variable = source.fit, source.variable
    return Residuals(
        kind, scores, rows, simulate, seed, tuple(notes), source.time, fit, variable, source.is_correlated
    )


def _by_variable(source: ResidualSource, kind: str, seed: int) -> Residuals:
    parts = {name: _of_source(part, kind, seed) for name, part in source.parts().items()}
    tested = {name: part for name, part in parts.items() if len(part.scores.values) >= MIN_ROWS}
    notes = [
        note if name in note.split() else f"{name}: {note}"
        for name, part in tested.items()
        for note in part.notes
    ]
    if few := [name for name in parts if name not in tested]:
        notes.append(f"Not tested, having fewer than {MIN_ROWS} values: {', '.join(few)}.")
    return replace(end_to_end(parts, source.rows()), notes=tuple(notes), parts=tested)
