"""`Custom`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.plain_graph import NO_GRAPH, dims_of, imputed_of, lines_of, named_elements
from tailwright.fitting.priors import NamedPrior
from tailwright.inference.graphs import Occasion, fingerprint
from tailwright.models.custom.graph import (
    count_columns,
    examine,
    input_name,
    make_graph,
    may_read_values,
    observed_columns,
)
from tailwright.models.custom.table import Table

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, repr=False)
class Custom(Model):
    """Your own PyMC model, written once for any number of data sets.

    Args:
        define: A function that adds the model's variables, as one would inside ``with pm.Model():``. Its argument
            gives each column by name, as a PyTensor vector.
        groups: Columns of labels. Each arrives as whole numbers from 0, and is a dimension:
            ``pm.Normal("effect", 0, sd, dims="plot")[data["plot"]]``.
        expected: The variable that `predict` gives. By default, the mean of each observed variable.
        missing: "drop" leaves out rows with an empty cell, with a note. "impute" keeps them, for the model to fill:
            each column with gaps must be the ``observed=`` of a distribution.
        title: What reports call the model.
    """

    define: Callable[[Any], Any] | None
    _: KW_ONLY
    groups: Any = ()
    expected: str | None = None
    missing: str = "drop"
    title: str = "Custom model"

    kind: ClassVar[str] = "custom"
    headline: ClassVar[tuple[str, ...]] = ()
    labels: ClassVar[tuple[str, ...]] = ()
    standardised: ClassVar[bool] = False
    wraps_user_code: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.define is not None and not callable(self.define):
            raise TypeError(
                "Custom takes a function of the data. To fit a pm.Model as it is, call tw.fit(model)."
            )
        if self.missing not in ("drop", "impute"):
            raise ValueError(f'missing must be "drop" or "impute", not {self.missing!r}.')
        object.__setattr__(
            self, "groups", (self.groups,) if isinstance(self.groups, str) else tuple(self.groups)
        )

    def _graph(
        self, values_of: Callable[[str], np.ndarray], levels: Mapping[str, Any]
    ) -> tuple[pm.Model, list[str]]:
        if self.define is None:
            raise DataError(NO_GRAPH)
        return make_graph(self.define, values_of, levels)

    def classes(self) -> Classes:
        from tailwright.fitting.batch import Batch
        from tailwright.models.custom.fit import CustomFit
        from tailwright.models.custom.likelihood import CustomLikelihood
        from tailwright.models.custom.residuals import CustomResiduals
        from tailwright.models.custom.view import CustomView

        return Classes(
            case=Case,
            fit=CustomFit,
            batch=Batch,
            view=CustomView,
            likelihood=CustomLikelihood,
            residuals=CustomResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        table = Table(frame, self.groups)
        # A first pass on the largest group finds the columns; only then is it known which rows are complete.
        largest = max(groups, key=len)
        _, table.used = self._graph(lambda name: table.stand_in(name, largest), table.levels(largest))
        checked = [self._rows_to_fit(table, rows) for rows in groups]
        usable = [rows for rows in checked if not isinstance(rows, DataError)]
        if not usable:
            return [error for error in checked if isinstance(error, DataError)]
        exchangeable, shared = self._examine(table, max(usable, key=len))
        return [
            rows if isinstance(rows, DataError) else self._case(table, rows, given, exchangeable, shared)
            for given, rows in zip(groups, checked, strict=True)
        ]

    def _rows_to_fit(self, table: Table, rows: np.ndarray) -> np.ndarray | DataError:
        try:
            if self.missing == "drop":
                return table.complete(rows)
            table.require_complete(rows, may_have_gaps=set(table.used).difference(self.groups))
        except DataError as error:
            return error
        return rows

    def _examine(self, table: Table, rows: np.ndarray) -> tuple[bool, dict[str, Any]]:
        """Whether the rows may be sorted, and the facts that hold for every data set."""
        trial = table.case(rows, False, {"per_row": []})
        columns = {input_name(name): table.stand_in(name, rows) for name in table.gaps(rows)}
        trial = replace(trial, inputs=trial.inputs | columns)
        graph = self.as_written(trial)
        if self.expected not in (None, *graph.named_vars):
            raise ValueError(f"The model has no variable {self.expected!r}. Name it with pm.Deterministic.")
        exchangeable, per_row = examine(graph, table.used, np.random.default_rng(0))
        occasion = Occasion()
        dims, digest = dims_of(graph), fingerprint(graph, trial.inputs, occasion)
        responses = observed_columns(graph, table.used)
        return exchangeable, {
            "dims": dims,
            "fixed_coords": {
                name: list(map(str, own))
                for name, own in graph.coords.items()
                if own and name not in self.groups
            },
            "lines": lines_of(graph),
            "graph": digest,
            "shareable": self._ignores_values(trial, digest, occasion),
            "per_row": per_row,
            "deterministics": [variable.name for variable in graph.deterministics],
            "responses": responses,
            "counts": count_columns(graph, table.used),
            "effects": {
                name: [rv.name for rv in graph.free_RVs if dims.get(rv.name, [""])[0] == name]
                for name in self.groups
                if name not in responses.values()  # the categories of a response are no groups
            },
        }

    def _case(
        self, table: Table, rows: np.ndarray, given: np.ndarray, sort: bool, shared: dict[str, Any]
    ) -> Case | DataError:
        notes = []
        if len(rows) < len(given):
            notes.append(f"Left out for an empty cell: {name_rows(table.frame, np.setdiff1d(given, rows))}.")
        case = table.case(rows, sort, shared | {"notes": notes}, given)
        try:
            table.require_whole(rows, shared["counts"])
            if table.gaps(rows):
                case = self._with_gaps(case, table, rows)
        except DataError as error:
            return error
        if not case.facts["shareable"]:
            # A function that looks at the data's values gives each data set a model of its own.
            with suppress(Exception):  # fitting meets the same error, and reports it for this data set alone
                return replace(case, facts={**case.facts, "lines": lines_of(self.as_written(case))})
        return case

    def _with_gaps(self, case: Case, table: Table, rows: np.ndarray) -> Case:
        from tailwright.inference.observed import observed_variables
        from tailwright.models.custom.gaps import UnfilledGapError

        places = {name: name_rows(table.frame, rows[empty]) for name, empty in table.gaps(rows).items()}
        try:
            graph = self.build(case)
        except UnfilledGapError as error:
            name = error.column
            raise DataError(
                f"{name!r} is empty at {places[name]}, and the model does not fill it. Give it a distribution with "
                f"observed=data[{name!r}], whose parameters and priors do not read that column. Or remove those "
                'rows, or use missing="drop".'
            ) from error
        observed = observed_variables(graph).values()
        facts = {
            "imputed": imputed_of(graph),
            "skipped": [own.name for own in observed if own.gaps is not None and not own.is_imputed],
            "notes": [
                f"Kept for the model to fill: {name} is empty at {where}." for name, where in places.items()
            ],
        }
        return replace(case, facts=case.facts | facts)

    def _ignores_values(self, case: Case, digest: str, occasion: Occasion) -> bool:
        try:
            # Trying other data would miss a branch that only a narrow range of values takes.
            if self.define is None or may_read_values(self.define):
                return False
            return all(
                fingerprint(self.as_written(other), case.inputs, occasion) == digest
                for other in _other_data(case, self.groups)
            )
        except Exception:  # only a function that looks at its data could object to them
            return False

    def structure(self, case: Case) -> Hashable:
        """A graph serves no other data if the function looks at their values, or if it has unknowns for their gaps."""
        if not case.facts["shareable"] or case.facts.get("imputed"):
            return None
        return (self.kind, case.facts["graph"], *case.facts.get("skipped", ()))

    def build(self, case: Case) -> pm.Model:
        graph = self.as_written(case)
        incomplete = [name for name in case.facts["columns"] if np.isnan(case.inputs[input_name(name)]).any()]
        if not incomplete:
            return graph
        from tailwright.models.custom.gaps import fill_gaps

        return fill_gaps(graph, incomplete)

    def as_written(self, case: Case) -> pm.Model:
        """The function's own graph, in which nothing yet fills the gaps."""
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
        if not case.facts.get("imputed"):
            return named_elements(case, draws)
        labels = case.row_labels if pd.Index(case.row_labels).is_unique else case.observed["position"]
        return named_elements(case, draws, pd.Series(labels, index=case.observed["position"]))

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        return Findings(notes=case.facts["notes"])

    def units(self, case: Case) -> dict[str, str]:
        return {}

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None, variable: str | None = None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        from tailwright.models.custom.prediction import predict

        return predict(self, case, draws, new, rng, variable)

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
        return {
            "groups": list(self.groups),
            "expected": self.expected,
            "missing": self.missing,
            "title": self.title,
        }

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> Custom:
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
