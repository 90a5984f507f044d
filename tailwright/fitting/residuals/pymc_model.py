"""Residuals of a user's own PyMC model."""

from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.diagnostics.residuals.scores import DrawAverage, Scores, from_probabilities
from tailwright.errors import DataError
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.residuals.rows import Rows
from tailwright.fitting.residuals.source import BLOCK_ELEMENTS, Source, influence_notes
from tailwright.graphs import set_inputs
from tailwright.models import Custom, PyMCModel
from tailwright.models.contract import Case, Model
from tailwright.models.custom.graph import input_name, observed_columns
from tailwright.models.priors import suggest

if TYPE_CHECKING:
    from tailwright.inference.density import CompiledModel
    from tailwright.inference.predictive import Predictive

DRAWS = 1000


class PyMCSource(Source):
    """Rows are the elements of the observed variables, flattened and laid end to end."""

    kinds = ("loo", "conditional")

    @cached_property
    def _compiled(self) -> "CompiledModel":
        return compile_model(self.fit.model, self.fit.case)

    @property
    def _predictive(self) -> "Predictive":
        # The fits of a batch share one graph, so another may have put its data there since the last use.
        set_inputs(self._compiled.model, self.fit.case.inputs)
        return self._compiled.predictive

    @cached_property
    def _observed(self) -> dict[str, np.ndarray]:
        names = list(self._predictive.variables)
        if not names:
            raise DataError("The model has no observed variable, so there is nothing to check or simulate.")
        if self.variable is not None and self.variable not in names:
            raise DataError(
                f"There is no observed variable {self.variable!r}. {suggest(self.variable, names)}"
            )
        return {name: self._predictive.observed(name) for name in names if self.variable in (None, name)}

    def rows(self) -> Rows:
        total = sum(values.size for values in self._observed.values())
        case, labels = self.fit.case, pd.RangeIndex(total)
        if isinstance(self.fit.model, Custom) and all(
            v.shape == case.observed["position"].shape for v in self._observed.values()
        ):
            copies, given = len(self._observed), case.facts["rows"]
            positions = (given * np.arange(copies)[:, None] + case.observed["position"]).ravel()
            columns = {
                name: np.tile(self.fit.model.column(case, name), copies) for name in case.facts["columns"]
            }
            return Rows(given, positions, np.tile(case.row_labels, copies), columns, copies)
        if len(self._observed) > 1:
            labels = pd.Index([f"{name}[{i}]" for name, v in self._observed.items() for i in range(v.size)])
        return Rows(total, np.arange(total), labels)

    def observed(self) -> np.ndarray:
        return np.concatenate([values.ravel() for values in self._observed.values()]).astype(float)

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        parts = [self._average(name, kind, rng) for name in self._observed]
        below, up_to, by_others, predicted, effective = np.hstack([table for table, _ in parts])
        observed = self.observed()
        scores = from_probabilities(observed, below, up_to, predicted, rng)
        zeros = sum(counts for _, counts in parts)
        scores = replace(
            scores,
            predicted_by_others=by_others if kind == "loo" else None,
            simulated_zeros=np.asarray(zeros) if np.any(zeros) or np.sum(observed == 0) > 1 else None,
        )
        notes = influence_notes(effective) + [
            f"{name} is multivariate: its values are not left out singly, and any correlation between them "
            "can raise false alarms. bootstrap() corrects the p-values."
            for name in self._observed
            if self._predictive.is_multivariate(name)
        ]
        return scores, notes

    def _average(self, name: str, kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows of P(Y < y), P(Y ≤ y), two predictions and the effective draws; and each simulation's zeros."""
        predictive, draws, y = self._predictive, self.draws(DRAWS), self._observed[name].reshape(-1, 1)
        is_single = not predictive.is_multivariate(name)
        cdf = predictive.cdf(name, {}) if is_single else None
        density = predictive.log_density(name, {}) if is_single and kind == "loo" else None
        simulations, width = predictive.simulate(name, draws, rng), max(BLOCK_ELEMENTS // len(y), 1)
        average, total, zeros = DrawAverage(), np.zeros(len(y)), []
        for start in range(0, DRAWS, width):
            block = {key: values[start : start + width] for key, values in draws.items()}
            simulated = np.column_stack(list(islice(simulations, width)))
            bounds = cdf(block) if cdf else [simulated < y, simulated <= y]
            log_weights = -density(block)[0] if density else np.zeros(simulated.shape)
            average.add(log_weights, bounds[0], bounds[-1], simulated)
            total += simulated.sum(axis=1)
            zeros.append(np.count_nonzero(simulated == 0, axis=0))
        table = np.vstack([average.means, total / DRAWS, average.effective_draws])
        if not cdf:  # shares of simulations are ranks: give each its slot, as for arrays
            table[:2] = (DRAWS * table[:2] + [[0], [1]]) / (DRAWS + 1)
        return table, np.concatenate(zeros)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        draws = self.draws(count)
        return np.vstack(
            [np.column_stack(list(self._predictive.simulate(n, draws, rng))) for n in self._observed]
        )

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        import pymc as pm
        from pytensor.graph import graph_replace

        from tailwright.inference.predictive import TOO_WIDE

        graph, draw = self._predictive.model, self.draws(1, rng)
        # Every observed variable is drawn again, and at once, since one may depend on another.
        known = {rv: rv.type.filter_variable(draw[rv.name][0]) for rv in graph.free_RVs}
        try:
            new = pm.draw(
                graph_replace(graph.observed_RVs, known, strict=False), random_seed=rng, mode="FAST_COMPILE"
            )
        except ValueError as error:
            raise DataError(
                f"The data cannot be simulated ({str(error).splitlines()[0]}): {TOO_WIDE}"
            ) from error
        observed = {rv.name: values for rv, values in zip(graph.observed_RVs, new, strict=True)}
        model, case = self.fit.model, self.fit.case
        columns = observed_columns(graph, case.facts["columns"]) if isinstance(model, Custom) else {}
        if len(columns) == len(observed):
            swapped = {input_name(columns[name]): values.astype(float) for name, values in observed.items()}
            return model, replace(case, inputs=case.inputs | swapped)
        # PyMC will not copy a model that has initial values.
        initial = dict(graph.rvs_to_initial_values)
        graph.rvs_to_initial_values.update(dict.fromkeys(initial))
        try:
            copy = pm.observe(graph, observed)
        finally:
            graph.rvs_to_initial_values.update(initial)
        copy.rvs_to_initial_values.update({copy[rv.name]: value for rv, value in initial.items()})
        return PyMCModel(copy, ()), replace(case, observed=observed, inputs={})
