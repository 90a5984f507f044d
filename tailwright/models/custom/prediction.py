"""A custom model at new rows, and for new groups."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.moments.means import mean
from pymc.exceptions import UndefinedMomentException
from pytensor.tensor.random.basic import CategoricalRV
from pytensor.xtensor.type import XTensorType

from tailwright.data.columns import as_frame
from tailwright.errors import DataError, Option
from tailwright.fitting.case import Draws
from tailwright.inference.internals.pymc_graphs import looks_back
from tailwright.inference.observed import observed_variables, support_axes
from tailwright.inference.simulation import explaining_failure
from tailwright.models.custom.case import CustomCase, input_name
from tailwright.models.custom.gaps import tests_for_gaps
from tailwright.models.custom.sampler import Conditioned, NewRows, Sampler
from tailwright.models.custom.table import ModelColumns
from tailwright.naming import suggest

if TYPE_CHECKING:
    from tailwright.models.custom.model import Custom

MOST_DRAWS = 2000
_latest: dict[Hashable, CustomPredictor] = {}


@dataclass(frozen=True)
class Predicted:
    name: str
    value: Any  # with an entry for each row; None if PyMC knows no mean
    is_categorical: bool = False  # so the value has each category's probability


class CustomPredictor:
    """What can be prepared from a model's structure, for every data set that shares it."""

    def __init__(self, model: Custom, case: CustomCase, observation: bool, variable: str | None) -> None:
        self.model, self.graph = model, model.as_written(case)
        if any(isinstance(rv.type, XTensorType) for rv in self.graph.basic_RVs):
            raise DataError(
                "A model written with pymc.dims cannot predict. Use PyMC's ordinary distributions."
            )
        self.conditioned = Conditioned(self.graph, case)
        if model.expected and not observation and variable is None:
            self.targets = [self._expected(model.expected)]
        else:
            self.targets = [self._observed(case, name, observation) for name in self._names(case, variable)]
        if all(target.value is None for target in self.targets):
            raise DataError(
                f"PyMC knows no mean for {self.targets[0].name!r}. Use predict_observation, "
                "or name a pm.Deterministic with tw.Custom(..., expected=)."
            )
        self._samplers: dict[NewRows, dict[str, Sampler]] = {}

    def _names(self, case: CustomCase, variable: str | None) -> list[str]:
        """The variable asked for, or else all that have a value for each row."""
        observed, rows = observed_variables(self.graph), case.rows.positions.shape
        if not observed:
            raise DataError("The model has no observed variable to predict.")
        if variable is not None and variable not in observed:
            raise DataError(f"There is no observed variable {variable!r}. {suggest(variable, observed)}")
        shapes = {name: own.values().shape for name, own in observed.items() if variable in (None, name)}
        if names := [name for name, shape in shapes.items() if shape[:1] == rows]:
            return names
        name, shape = next(iter(shapes.items()))
        if shape:
            raise DataError(
                f"{name!r} has {shape[0]:,} values for {rows[0]:,} rows, and prediction needs one for each row. "
                "If it observes a lagged column, give the lag a column of its own."
            )
        return [name]

    def _expected(self, name: str) -> Predicted:
        value = self.conditioned.value_of(self.graph[name])
        first, *_ = self.graph.named_vars_to_dims.get(name) or [None]
        if first in self.model.groups and input_name(first) in self.graph.named_vars:
            value = value[self.graph[input_name(first)]]  # each row takes its group's entry
        return Predicted(name, value)

    def _observed(self, case: CustomCase, name: str, observation: bool) -> Predicted:
        if observation:
            gaps = case.imputed.get(name, ())
            return Predicted(name, self.conditioned.observation_of(self.graph[name], gaps))
        rv = self.conditioned.distribution_of(self.graph[name])
        if isinstance(rv.owner.op, CategoricalRV):
            [probabilities] = rv.owner.op.dist_params(rv.owner)
            return Predicted(name, pt.atleast_2d(probabilities), is_categorical=True)
        try:
            return Predicted(name, mean(rv))
        except NotImplementedError, UndefinedMomentException:
            return Predicted(name, None)

    def samplers(self, case: CustomCase, rows: NewRows) -> dict[str, Sampler]:
        if rows not in self._samplers:
            self._samplers[rows] = {
                target.name: Sampler(self.conditioned, case, target.value, rows)
                for target in self.targets
                if target.value is not None
            }
        return self._samplers[rows]

    def keys(self, case: CustomCase, target: Predicted, elements: int) -> dict[str, Any]:
        """The columns that tell apart the predictions for one row."""
        keys: dict[str, Any] = {"variable": [target.name] * elements} if len(self.targets) > 1 else {}
        column = self.conditioned.columns.get(target.name, "")
        if target.is_categorical:
            labels = case.coords[column] if column in self.model.groups else []
            keys["category"] = labels if len(labels) == elements else pd.array(range(elements), "Int64")
        elif elements > 1:
            keys["element"] = pd.array(range(elements), "Int64")
        return keys


def _predictor(model: Custom, case: CustomCase, observation: bool, variable: str | None) -> CustomPredictor:
    """The latest is kept, since a batch asks for the same one for each fit."""
    key = (id(model), model.structure(case), observation, variable)
    if key[1] is None:
        return CustomPredictor(model, case, observation, variable)
    if key not in _latest:
        _latest.clear()
        _latest[key] = CustomPredictor(model, case, observation, variable)
    return _latest[key]


@np.errstate(all="ignore")  # gaps are NaN
def predict(
    model: Custom,
    case: CustomCase,
    draws: Draws,
    new: Any,
    rng: np.random.Generator | None,
    variable: str | None,
) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
    """New rows are put after the fitted ones, so a model that looks back along the rows still can."""
    predictor = _predictor(model, case, rng is not None, variable)
    if new is None:
        samplers = predictor.samplers(case, NewRows(incomplete=_skipped(predictor, case)))
        inputs, chosen = dict(case.inputs), np.argsort(case.rows.positions)
        read = {name for sampler in samplers.values() for name in sampler.columns}
        columns = {name: model.column(case, name)[chosen] for name in case.columns if name in read}
        rows = pd.DataFrame(columns, index=case.rows.labels[chosen])
    else:
        if not len(rows := as_frame(new)):
            return rows, iter([])
        samplers, inputs = _for_new_rows(predictor, case, rows)
        chosen = len(case.rows.positions) + np.arange(len(rows))
    step = -(-len(next(iter(draws.values()))) // MOST_DRAWS)
    thinned = {name: values[::step] for name, values in draws.items()}
    tables, blocks = [], []
    for target in predictor.targets:
        values = np.full((len(rows), 1, 2), np.nan)
        if target.name in samplers:
            seed = int(rng.integers(2**31)) if rng else 0
            values = _values(target.name, samplers[target.name], case, inputs, thinned, chosen, seed)
        tables.append(_repeated(rows, predictor.keys(case, target, values.shape[1]), values.shape[1]))
        blocks.append(values.reshape(-1, values.shape[2]))
    return pd.concat(tables), iter(blocks)


def _values(
    name: str, sampler: Sampler, case: CustomCase, inputs: Draws, draws: Draws, chosen: np.ndarray, seed: int
) -> np.ndarray:
    arguments = sampler.arguments(case.inputs, draws)
    try:
        if sampler.disturbs_fitted_rows(case.inputs, inputs, arguments):
            raise DataError(
                "New rows change the model's values at the fitted ones, so it cannot predict for them."
            )
        return sampler.values(inputs, arguments, chosen, seed)
    except DataError:
        raise
    except (ValueError, IndexError, AssertionError) as error:
        raise DataError(
            f"The model cannot predict {name!r} for these rows ({str(error).splitlines()[0]}). It needs a value "
            "for each row. A new group needs effects declared with dims=, and an unknown that belongs to one "
            "fitted row says nothing of a new one."
        ) from error
    except Exception:
        with explaining_failure(repr(name)):
            raise


def _repeated(rows: pd.DataFrame, keys: dict[str, Any], elements: int) -> pd.DataFrame:
    """Each row once for each element, with the keys after its columns."""
    table = rows.iloc[np.repeat(np.arange(len(rows)), elements)]
    table = table.rename(columns={name: f"{name} (given)" for name in keys})
    which = np.tile(np.arange(elements), len(rows))
    return table.assign(**{name: pd.Series(labels).array[which] for name, labels in keys.items()})


def _skipped(predictor: CustomPredictor, case: CustomCase) -> frozenset[str]:
    """The observed columns whose gaps the fit has no draws for."""
    columns = predictor.conditioned.columns
    return frozenset(columns[name] for name in case.skipped if name in columns)


def _for_new_rows(
    predictor: CustomPredictor, case: CustomCase, rows: pd.DataFrame
) -> tuple[dict[str, Sampler], dict[str, np.ndarray]]:
    for target in predictor.targets:
        rv = predictor.graph[target.name]
        if rv in predictor.graph.observed_RVs and (support_axes(rv) >= rv.ndim > 0 or looks_back(rv)):
            raise DataError(
                t"The rows of {rv.name!r} depend on one another, so new ones must be predicted from the fitted ones. "
                t"Add them to the table with an empty response, and fit with {Option('missing', 'impute')}."
            )
    observed = set(predictor.conditioned.columns.values()).difference(predictor.model.groups)
    table = ModelColumns(rows, ())
    incomplete = _skipped(predictor, case).union(name for name in observed if not table.is_complete(name))
    samplers = predictor.samplers(case, NewRows(False, incomplete))
    needed = {name for sampler in samplers.values() for name in sampler.columns}
    drawn = {name for sampler in samplers.values() for name in sampler.drawn}
    inputs = _extended(predictor, case, rows, needed, drawn - needed)
    if any(inputs[name] > case.inputs[name] for name in predictor.model.groups if name in inputs):
        samplers = predictor.samplers(case, NewRows(True, incomplete))
    return samplers, inputs


def _extended(
    predictor: CustomPredictor, case: CustomCase, rows: pd.DataFrame, needed: set[str], drawn: set[str]
) -> dict[str, np.ndarray]:
    """The fitted columns with the new rows after them. The `drawn` ones may be absent, or have gaps."""
    table = ModelColumns(rows, [name for name in predictor.model.groups if name in needed])
    every = np.arange(len(rows))
    given = [name for name in case.columns if name in needed or (name in drawn and table.has(name))]
    table.used, graph = given, predictor.graph
    may_have_gaps = drawn | {name for name in needed if tests_for_gaps(graph, graph[input_name(name)])}
    table.require_complete(every, may_have_gaps)
    table.require_whole(every, [name for name in case.counts if name in given])
    inputs = {}
    for name in case.columns:
        old = case.inputs[input_name(name)]
        more = np.full(len(rows), np.nan if name in drawn else old[0])
        if name in table.labels:
            numbers = {label: number for number, label in enumerate(case.coords[name])}
            more = np.array([numbers.setdefault(label, len(numbers)) for label in table.labels[name]])
            inputs[name] = np.array(len(numbers))
        elif name in given:
            more = table.values(name, every)
        inputs[input_name(name)] = np.concatenate([old, more]).astype(old.dtype)
    return inputs
