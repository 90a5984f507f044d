"""A user's own PyMC model, behind the same contract as ours."""

import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError, Option
from tailwright.fitting.batch import Batch
from tailwright.fitting.case import Case, Draws, Findings
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.likelihood import Likelihood
from tailwright.fitting.priors import NamedPrior
from tailwright.fitting.result import Fit
from tailwright.fitting.view import View
from tailwright.inference.graphs import data_digests, fingerprint
from tailwright.naming import counted

if TYPE_CHECKING:
    import pymc as pm

HOW_TO_OPEN = t"Open it with tw.load(path, {Option('model', python='model=yours')})."
NO_GRAPH = t"A saved fit does not hold your model, which this needs. {HOW_TO_OPEN}"


@dataclass(frozen=True, kw_only=True, eq=False)
class GraphCase(Case):
    """What is known of a graph that the user wrote."""

    deterministics: list[str] = field(default_factory=list)
    # For each variable whose gaps are unknowns, their indices.
    imputed: dict[str, list[list[int]]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class PyMCCase(GraphCase):
    observed: dict[str, np.ndarray]

    def observed_data(self) -> dict[str, np.ndarray]:
        return self.observed


def is_pymc(model: Any) -> bool:
    return "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model)


def dims_of(graph: pm.Model) -> dict[str, list[str]]:
    return {name: list(dims) for name, dims in graph.named_vars_to_dims.items() if dims and None not in dims}


def lines_of(graph: pm.Model) -> list[str]:
    """The equations, less the lines that only declare data."""
    lines = (" ".join(line.split()) for line in graph.str_repr().splitlines())
    return [line for line in lines if not line.endswith(" = Data(<shared>)")]


def imputed_of(graph: pm.Model) -> dict[str, list[list[int]]]:
    from tailwright.inference.observed import observed_variables

    return {
        name: np.argwhere(np.isnan(own.values())).tolist()
        for name, own in observed_variables(graph).items()
        if own.is_imputed
    }


def named_elements(
    case: GraphCase, draws: Draws, row_labels: pd.Series | None = None
) -> dict[str, np.ndarray]:
    """Each element of each variable, named by its coordinates. Of an imputed variable, only the gaps.

    `row_labels` names those gaps, if they are a table's rows. Its index has the rows' positions in that table.
    """
    result, imputed = {}, case.imputed
    for name, values in draws.items():
        if name.endswith("_unobserved") and name.removesuffix("_unobserved") in imputed:
            continue
        dims = case.dims.get(name) or [""] * (values.ndim - 1)
        axes = [_axis(case.coords.get(d), n) for d, n in zip(dims, values.shape[1:], strict=True)]
        indices: Any = imputed.get(name) or np.ndindex(values.shape[1:])
        if name in imputed and row_labels is not None and values.shape[1] == len(row_labels):
            axes[0] = row_labels.tolist()
            indices = sorted(indices, key=lambda index: row_labels.index[index[0]])
        for index in indices:
            label = ", ".join(str(axis[i]) for axis, i in zip(axes, index, strict=True))
            result[f"{name}[{label}]" if index else name] = values[:, *index]
    return result


def _axis(labels: Sequence[Any] | None, length: int) -> Sequence[Any]:
    """Positions stand in for labels that repeat, which would give two elements one name."""
    return labels if labels and len(set(map(str, labels))) == len(labels) else range(length)


def _where_nan(values: Any) -> tuple[np.ndarray, ...]:
    """Of an array, or of a sparse matrix, which `np.isnan` does not take."""
    return (values != values).nonzero() if values.ndim else np.isnan([values]).nonzero()


class GraphView(View):
    def answer(self, fit: Fit[Any, GraphCase]) -> str:
        variables = fit.posterior.variables
        derived = sum(variables[name][0, 0].size for name in fit.case.deterministics if name in variables)
        answer = f"Estimates of {counted(len(fit.posterior.quantities) - derived, 'unknown')}"
        if missing := sum(map(len, fit.case.imputed.values())):
            answer += f", including {counted(missing, 'missing value')}"
        if derived:
            answer += f", and of {counted(derived, 'value')} derived from them"
        return f"{answer}."


class GraphModel[C: GraphCase, F: Fit](Model[C, F, Batch[F]]):
    """A graph that the user wrote, of which nothing is known beforehand."""

    headline: ClassVar[tuple[str, ...]] = ()
    labels: ClassVar[tuple[str, ...]] = ()
    standardised: ClassVar[bool] = False
    wraps_user_code: ClassVar[bool] = True

    def units(self, case: C) -> dict[str, str]:
        return {}

    def named_priors(self, case: C) -> list[NamedPrior]:
        return []


@dataclass(frozen=True, repr=False)
class PyMCModel(GraphModel[PyMCCase, Fit]):
    """The graph holds its own data. A loaded fit has the draws and the description, but no graph."""

    graph: pm.Model | None
    lines: tuple[str, ...]
    data: Mapping[Any, Any] = field(default_factory=dict, compare=False)  # digests, as fitted

    kind: ClassVar[str] = "pymc"
    title: ClassVar[str] = "PyMC model"

    @classmethod
    def around(cls, graph: pm.Model) -> PyMCModel:
        observed = [graph.rvs_to_values[rv] for rv in graph.observed_RVs]
        data = data_digests([*graph.basic_RVs, *graph.potentials, *observed])
        return cls(graph, tuple(lines_of(graph)), data)

    def classes(self) -> Classes[PyMCCase, Fit, Batch[Fit]]:
        from tailwright.fitting.residuals_of_graph import GraphResiduals

        return Classes(
            case=PyMCCase,
            fit=Fit,
            batch=Batch,
            view=GraphView,
            likelihood=Likelihood,
            residuals=GraphResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[PyMCCase]:
        from tailwright.inference.observed import observed_variables

        graph = self.build(None)
        for variable in graph.data_vars:
            values = variable.get_value()
            if values.dtype.kind == "f" and len((gaps := _where_nan(values))[0]):
                position = ", ".join(str(axis[0]) for axis in gaps)
                raise DataError(
                    f"The data {variable.name!r} hold NaN, first at [{position}]. Drop or fill it."
                )
        coords = {
            name: [label if isinstance(label, int | float) else str(label) for label in pd.Index(labels)]
            for name, labels in graph.coords.items()
            if labels is not None
        }
        imputed, observed = imputed_of(graph), {}
        for name, variable in observed_variables(graph).items():
            observed[variable.rv.name] = variable.read()[0]
            if name in imputed:
                observed[name] = variable.values()
        case = PyMCCase(
            inputs={},
            dims=dims_of(graph),
            coords=coords,
            graph_digest=fingerprint(graph),
            deterministics=[own.name for own in graph.deterministics if own.name not in imputed],
            imputed=imputed,
            observed=observed,
        )
        return [case]

    def structure(self, case: PyMCCase) -> Hashable:
        return None

    def build(self, case: PyMCCase | None) -> pm.Model:
        if self.graph is None:
            raise DataError(NO_GRAPH)
        for variable, digest in data_digests(list(self.data)).items():
            if digest != self.data[variable]:
                raise DataError(
                    f"The data {variable.name!r} have changed since the fit. Set them back, or fit again."
                )
        return self.graph

    def quantities(self, case: PyMCCase, draws: Draws) -> dict[str, np.ndarray]:
        return named_elements(case, draws)

    def interpret(self, case: PyMCCase, draws: Draws, quantities: Draws) -> Findings:
        return Findings()

    def predict(
        self, case: PyMCCase, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        raise TypeError(
            "To predict from your own model, write it as a tw.Custom, "
            "or pass fit.trace to pm.sample_posterior_predictive."
        )

    def describe(self, case: PyMCCase | None = None) -> list[str]:
        return list(self.lines)

    def to_json(self) -> dict[str, Any]:
        return {"lines": list(self.lines)}

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> PyMCModel:
        return cls(None, tuple(options["lines"]))
