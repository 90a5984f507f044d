"""Residuals from any PyMC graph, by the distributions of its observed variables."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.diagnostics.residuals.scores import DrawAverage, Scores, from_probabilities, joined
from tailwright.errors import DataError
from tailwright.fitting.case import Case, TableRows
from tailwright.fitting.contract import Model
from tailwright.fitting.plain_graph import PyMCModel
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residual_source import BLOCK_ELEMENTS, ResidualSource, influence_notes
from tailwright.inference.graphs import set_inputs
from tailwright.naming import suggest

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.inference.density import CompiledModel
    from tailwright.inference.predictive import Predictive

DRAWS = 1000
MULTIVARIATE_BLOCK = 20  # draws at once, since each may have a covariance matrix of all the rows


@dataclass(frozen=True)
class GraphResiduals(ResidualSource):
    """The source of residuals for any PyMC graph, from the distributions of its observed variables.

    A new kind of model names it in its `tw.Classes`. Its rows are the values of the observed variables,
    flattened and laid end to end.

    Args:
        fit: The fit to check.
        variable: One observed variable. By default all are used.
        whole: The source for all the variables, if this is one variable's part of it.

    Examples:
        >>> import pymc as pm
        >>> with pm.Model() as model:
        ...     y = pm.Normal("y", pm.Normal("mean", 0, 5), 1, observed=[1.2, 0.4, 2.1])
        >>> tw.GraphResiduals(tw.fit(model, seed=1)).observed().tolist()
        [1.2, 0.4, 2.1]
    """

    whole: GraphResiduals | None = None  # of which this is one variable's part

    kinds = ("loo", "conditional")
    has_variables = True

    @cached_property
    def _compiled(self) -> CompiledModel:
        return self.whole._compiled if self.whole else compile_model(self.fit.model, self.fit.case)

    @property
    def _graph(self) -> pm.Model:
        # The fits of a batch share one graph, so another may have put its data there since the last use.
        set_inputs(self._compiled.model, self.fit.case.inputs)
        return self._compiled.model

    @property
    def _variables(self) -> dict[str, Predictive]:
        if not self._graph.observed_RVs:
            raise DataError("The model has no observed variable, so there is nothing to check or simulate.")
        every = self._compiled.predictive
        if self.variable is None:
            return every
        name = self.variable if self.variable in every else self.variable.removesuffix("_observed")
        if name not in every:
            raise DataError(f"There is no observed variable {name!r}. {suggest(name, every)}")
        return {name: every[name]}

    @property
    def is_correlated(self) -> bool:
        return any(variable.is_correlated for variable in self._variables.values())

    @property
    def key(self) -> tuple[str, ...]:
        """Each of several variables breaks its ties with random numbers of its own."""
        has_several = len(self._graph.observed_RVs) > 1
        return (*super().key, *self._variables) if has_several else super().key

    def parts(self) -> dict[str, ResidualSource]:
        if len(self._variables) == 1:
            return {}
        return {name: replace(self, variable=name, whole=self) for name in self._variables}

    def rows(self) -> Rows:
        shapes = {name: own.observed.values().shape for name, own in self._variables.items()}
        positions = {name: own.positions() for name, own in self._variables.items()}
        rows = self.fit.case.rows
        if rows and all(shape[:1] == rows.positions.shape for shape in shapes.values()):
            return _rows_of_table(rows, self.columns(), shapes, positions)
        return _rows_of_arrays(shapes, positions)

    def columns(self) -> dict[str, np.ndarray]:
        """Those that tests and plots may be given by name, in the case's order."""
        return {}

    def observed(self) -> np.ndarray:
        return np.concatenate([_values(variable) for variable in self._variables.values()])

    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        parts = [self._scores_of(variable, kind, rng) for variable in self._variables.values()]
        notes = [note for _, own in parts for note in own]
        if self._graph.potentials:
            notes.append(
                "The residuals leave out the Potential, and so mislead if it is part of the likelihood."
            )
        return joined([scores for scores, _ in parts]), notes

    def _scores_of(
        self, variable: Predictive, kind: str, rng: np.random.Generator
    ) -> tuple[Scores, list[str]]:
        draws, observed = self.draws(DRAWS), _values(variable)
        cdf, density = variable.cdf({}), variable.log_density({}) if kind == "loo" else None
        simulations, y = variable.simulate(draws, rng, jointly=False), observed[:, None]
        width = max(BLOCK_ELEMENTS // max(len(y), 1), 1)
        if variable.is_multivariate:
            width = min(width, MULTIVARIATE_BLOCK)
        average, total, zeros = DrawAverage(), np.zeros(len(y)), []
        for start in range(0, DRAWS, width):
            block = {name: values[start : start + width] for name, values in draws.items()}
            simulated = np.column_stack(list(islice(simulations, width)))
            bounds = cdf(block) if cdf else [simulated < y, simulated <= y]
            average.add_leaving_out(density(block)[0] if density else None, bounds[0], bounds[-1], simulated)
            total += simulated.sum(axis=1)
            zeros.extend(np.count_nonzero(simulated == 0, axis=0))
        below, up_to, by_others = average.means
        if not cdf:  # shares of simulations are ranks: give each its slot, as for arrays
            below, up_to = DRAWS * below / (DRAWS + 1), (DRAWS * up_to + 1) / (DRAWS + 1)
        scores = replace(
            from_probabilities(observed, below, up_to, total / DRAWS, rng),
            predicted_by_others=by_others if kind == "loo" else None,
            simulated_zeros=np.array(zeros) if any(zeros) or np.sum(observed == 0) > 1 else None,
        )
        return scores, influence_notes(average.effective_draws) + _notes(variable)

    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        draws = self.draws(count)
        simulations = (own.simulate(draws, rng, jointly=True) for own in self._variables.values())
        return np.vstack([np.column_stack(list(own)) for own in simulations])

    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        from pytensor.graph import graph_replace

        from tailwright.inference.predictive import in_place_of
        from tailwright.inference.simulation import compile_draws, explaining_failure

        graph, draw = self._graph, self.draws(1, rng)
        # Every observed variable is drawn again, and at once, since one may depend on another.
        known = {rv: in_place_of(rv, draw[rv.name][0]) for rv in graph.free_RVs}
        with explaining_failure("The data"):
            outputs = graph_replace(graph.observed_RVs, known, strict=False)
            new = compile_draws([], outputs, int(rng.integers(2**31)))()
        observed = {rv.name: values for rv, values in zip(graph.observed_RVs, new, strict=True)}
        return self._observing(observed)

    def _observing(self, observed: dict[str, np.ndarray]) -> tuple[Model, Case]:
        """The model and its case, with these values of the observed variables."""
        model = PyMCModel(_observing(self._graph, observed), ())
        return model, replace(model.prepare(pd.DataFrame(), [])[0], latent=self.fit.case.latent)


def _observing(graph: pm.Model, observed: dict[str, np.ndarray]) -> pm.Model:
    """A copy of the model with other data."""
    import pymc as pm

    from tailwright.inference.predictive import in_place_of

    # PyMC will not copy a model that has initial values.
    initial = dict(graph.rvs_to_initial_values)
    graph.rvs_to_initial_values.update(dict.fromkeys(initial))
    try:
        copy = pm.observe(graph, {name: in_place_of(graph[name], new) for name, new in observed.items()})
    finally:
        graph.rvs_to_initial_values.update(initial)
    copy.rvs_to_initial_values.update({copy[rv.name]: value for rv, value in initial.items()})
    return copy


def _values(variable: Predictive) -> np.ndarray:
    return variable.observed.values().ravel()[variable.positions()]


def _notes(variable: Predictive) -> list[str]:
    name, gaps = variable.observed.name, np.isnan(variable.observed.values())
    notes = []
    if gaps.any():
        notes.append(f"Missing values of {name} have no residual: {gaps.sum():,}.")
    if variable.is_correlated:
        notes.append(
            f"{name} is multivariate: its values are not left out singly, and any correlation between them "
            "can raise false alarms. bootstrap() corrects the p-values."
        )
    elif variable.is_multivariate:
        notes.append(f"{name} is multivariate, so each of its values is predicted from those before it.")
    if rest := np.count_nonzero(~gaps) - len(variable.positions()):
        notes.append(f"Values of {name} that start a series or complete a total have no residual: {rest:,}.")
    return notes


type Shapes = dict[str, tuple[int, ...]]


def _rows_of_arrays(shapes: Shapes, positions: dict[str, np.ndarray]) -> Rows:
    """Values are labelled by their indices."""
    total, places, labels, variables = 0, [], [], []
    for name, shape in shapes.items():
        indices = np.array(list(np.ndindex(shape)), dtype=int)[positions[name]]
        labels += [f"{name}{index}" if index else name for index in indices.tolist()]
        variables += [name] * len(indices)
        places.append(total + positions[name])
        total += int(np.prod(shape))
    keys = {"variable": np.array(variables)} if len(shapes) > 1 else {}
    index = pd.Index(labels if keys or len(shape) != 1 else places[0])
    return Rows(total, np.concatenate(places), index, keys=keys, is_tabular=False)


def _rows_of_table(
    rows: TableRows, columns: dict[str, np.ndarray], shapes: Shapes, positions: dict[str, np.ndarray]
) -> Rows:
    """Each variable, and each element of one that has several a row, is one more copy of the user's rows."""
    copies, parts = 0, []
    for name, shape in shapes.items():
        width = int(np.prod(shape[1:]))
        row, element = np.divmod(positions[name], width)
        parts.append(
            pd.DataFrame({"variable": name, "row": row, "element": element, "copy": copies + element})
        )
        copies += width
    table = pd.concat(parts)
    varies = {"variable": len(shapes) > 1, "element": copies > len(shapes)}
    row, keys = table["row"].to_numpy(), {name: table[name].to_numpy() for name in varies if varies[name]}
    places = rows.total * table["copy"].to_numpy() + rows.positions[row]
    named = keys | {name: values[row] for name, values in columns.items()}
    return Rows(rows.total, places, rows.labels[row], named, copies, keys=keys)
