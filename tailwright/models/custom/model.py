"""`Custom`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.graphs import fingerprint
from tailwright.models.contract import Case, Draws, Findings
from tailwright.models.custom.graph import examine, input_name, make_graph, observed_columns
from tailwright.models.custom.table import Table
from tailwright.models.priors import NamedPrior
from tailwright.models.pymc_model import NO_GRAPH, dims_of, lines_of, named_elements

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, repr=False)
class Custom:
    """Your own PyMC model, written once for any number of data sets.

    Args:
        define: A function that adds the model's variables, as one would inside ``with pm.Model():``. Its argument
            gives each column by name, as a PyTensor vector.
        groups: Columns of labels. Each arrives as whole numbers from 0, and is a dimension:
            ``pm.Normal("effect", 0, sd, dims="plot")[data["plot"]]``.
        expected: The variable that `predict` gives. By default, the mean of the first observed variable.
        title: What reports call the model.
    """

    define: Callable[[Any], Any] | None
    _: KW_ONLY
    groups: Any = ()
    expected: str | None = None
    title: str = "Custom model"

    kind: ClassVar[str] = "custom"
    headline: ClassVar[tuple[str, ...]] = ()
    labels: ClassVar[tuple[str, ...]] = ()
    standardised: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.define is not None and not callable(self.define):
            raise TypeError(
                "Custom takes a function of the data. To fit a pm.Model as it is, call tw.fit(model)."
            )
        object.__setattr__(
            self, "groups", (self.groups,) if isinstance(self.groups, str) else tuple(self.groups)
        )

    def _graph(
        self, values_of: Callable[[str], np.ndarray], levels: Mapping[str, Any]
    ) -> tuple["pm.Model", list[str]]:
        if self.define is None:
            raise DataError(NO_GRAPH)
        return make_graph(self.define, values_of, levels)

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        table = Table(frame, self.groups)
        # A first pass on the largest group finds the columns; only then is it known which rows are complete.
        largest = max(groups, key=len)
        _, table.used = self._graph(lambda name: table.stand_in(name, largest), table.levels(largest))
        checked = [table.complete(rows) for rows in groups]
        usable = [rows for rows in checked if not isinstance(rows, DataError)]
        if not usable:
            return [error for error in checked if isinstance(error, DataError)]
        trial = table.case(max(usable, key=lambda pair: len(pair[0]))[0], False, {"per_row": []})
        graph = self.build(trial)
        if self.expected not in (None, *graph.named_vars):
            raise ValueError(f"The model has no variable {self.expected!r}. Name it with pm.Deterministic.")
        exchangeable, per_row = examine(graph, table.used, np.random.default_rng(0))
        dims, digest = dims_of(graph), fingerprint(graph, trial.inputs)
        shared = {
            "dims": dims,
            "fixed_coords": {
                name: list(map(str, own))
                for name, own in graph.coords.items()
                if own and name not in self.groups
            },
            "lines": lines_of(graph),
            "graph": digest,
            "shareable": self._ignores_values(trial, digest),
            "per_row": per_row,
            "effects": {
                name: [rv.name for rv in graph.free_RVs if dims.get(rv.name, [""])[0] == name]
                for name in self.groups
            },
        }
        whole = [
            column
            for name, column in observed_columns(graph, table.used).items()
            if "int" in graph[name].dtype
        ]
        cases: list[Case | DataError] = []
        for given, own in zip(groups, checked, strict=True):
            if isinstance(own, DataError):
                cases.append(own)
            else:
                case = table.case(own[0], exchangeable, shared | {"notes": own[1]}, given)
                cases.append(table.not_whole(own[0], whole) or self._with_own_lines(case))
        return cases

    def _with_own_lines(self, case: Case) -> Case:
        """A function that looks at the data's values gives each data set a model of its own."""
        if not case.facts["shareable"]:
            with suppress(Exception):  # fitting meets the same error, and reports it for this data set alone
                return replace(case, facts={**case.facts, "lines": lines_of(self.build(case))})
        return case

    def _ignores_values(self, case: Case, digest: str) -> bool:
        try:
            return all(
                fingerprint(self.build(other), case.inputs) == digest
                for other in _other_data(case, self.groups)
            )
        except Exception:  # only a function that looks at its data could object to them
            return False

    def structure(self, case: Case) -> Hashable:
        """A function that looks at the data's values builds them into its graph, which then serves no other data."""
        return (self.kind, case.facts["graph"]) if case.facts["shareable"] else None

    def build(self, case: Case) -> "pm.Model":
        levels = {name: case.facts["coords"][name] for name in self.groups}
        graph, _ = self._graph(lambda name: case.inputs[input_name(name)], levels)
        for variable in [
            variable for variable in graph.deterministics if variable.name in case.facts["per_row"]
        ]:
            graph.deterministics.remove(variable)
        return graph

    def column(self, case: Case, name: str) -> np.ndarray:
        """As the user gave it, in the case's order."""
        values = case.inputs[input_name(name)]
        return np.array(case.facts["coords"][name])[values] if name in self.groups else values

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        return named_elements(case, draws)

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        return Findings(notes=case.facts["notes"])

    def units(self, case: Case) -> dict[str, str]:
        return {}

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        from tailwright.models.custom.prediction import predict

        return predict(self, case, draws, new, rng)

    def describe(self, case: Case | None = None) -> list[str]:
        return (
            case.facts["lines"]
            if case
            else [f"As defined by {getattr(self.define, '__name__', 'your function')}"]
        )

    def named_priors(self, case: Case) -> list[NamedPrior]:
        return []

    def __repr__(self) -> str:
        return "\n  ".join([self.title, *self.describe()])

    def to_json(self) -> dict[str, Any]:
        return {"groups": list(self.groups), "expected": self.expected, "title": self.title}

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> "Custom":
        return cls(None, **options)


def _other_data(case: Case, groups: Sequence[str]) -> Iterator[Case]:
    """Cases as unlike this one as can be, in both directions, and one with a zero, a fraction and a tie."""
    large = 1e9 * (1 + np.arange(5003) ** 2)
    for numbers, levels in ((-large[:2], 2), (large, 1009), (np.array([0, -1, 0.5, 0.5]), 2)):
        codes = np.arange(len(numbers)) % levels
        inputs = {
            name: (codes if values.dtype.kind == "i" else numbers).astype(values.dtype)
            for name, values in case.inputs.items()
        }
        yield Case(inputs, {}, case.facts | {"coords": dict.fromkeys(groups, range(levels))})
