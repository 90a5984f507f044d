"""`Custom`."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.batch import Batch
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.contract import Classes
from tailwright.fitting.plain_graph import GraphModel, named_elements
from tailwright.models.custom.case import CustomCase, input_name
from tailwright.models.custom.fit import CustomFit
from tailwright.models.custom.likelihood import CustomLikelihood
from tailwright.models.custom.residuals import CustomResiduals
from tailwright.models.custom.view import CustomView

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, repr=False)
class Custom(GraphModel[CustomCase, CustomFit]):
    """Your own PyMC model, written once for any number of data sets.

    Args:
        define: A function that adds the model's variables, as one would inside ``with pm.Model():``. Its
            argument gives each column by name, as a PyTensor vector.
        groups: Columns of labels. Each arrives as whole numbers from 0, and is a dimension:
            ``pm.Normal("effect", 0, sd, dims="plot")[data["plot"]]``.
        expected: The variable that `predict` gives. By default, the mean of each observed variable.
        missing: "drop" leaves out rows with an empty cell, with a note. "impute" keeps them, for the model to
            fill: each column with gaps must be the ``observed=`` of a distribution.
        title: What reports call the model.

    Examples:
        >>> import pymc as pm
        >>> def line(data):
        ...     slope, sigma = pm.Normal("slope", 0, 2), pm.HalfNormal("sigma", 2)
        ...     pm.Normal("y", 2 + slope * data["x1"], sigma, observed=data["y"])
        >>> fit = tw.fit(tw.Custom(line), tw.examples.noisy_predictors(40), seed=1)
        >>> fit.summary()["quantity"].tolist()
        ['slope', 'sigma']
    """

    define: Callable[[Any], Any] | None
    _: KW_ONLY
    groups: Any = ()
    expected: str | None = None
    missing: str = "drop"
    title: str = "Custom model"

    kind: ClassVar[str] = "custom"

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

    def classes(self) -> Classes[CustomCase, CustomFit, Batch[CustomFit]]:
        return Classes(
            case=CustomCase,
            fit=CustomFit,
            batch=Batch,
            view=CustomView,
            likelihood=CustomLikelihood,
            residuals=CustomResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[CustomCase | DataError]:
        from tailwright.models.custom.preparing import prepare

        return prepare(self, frame, groups)

    def structure(self, case: CustomCase) -> Hashable:
        """A graph serves no other data if the function looks at their values, or if it has unknowns for their gaps."""
        if case.shared_digest is None or case.imputed:
            return None
        return (self.kind, case.shared_digest, *case.skipped)

    def build(self, case: CustomCase) -> pm.Model:
        from tailwright.models.custom.gaps import fill_gaps

        incomplete = [name for name in case.columns if np.isnan(case.inputs[input_name(name)]).any()]
        return fill_gaps(self.as_written(case), incomplete) if incomplete else self.as_written(case)

    def as_written(self, case: CustomCase) -> pm.Model:
        """The function's own graph, in which nothing yet fills the gaps."""
        from tailwright.models.custom.graph import make_graph

        levels = {name: case.coords[name] for name in self.groups}
        graph, _ = make_graph(self.define, lambda name: case.inputs[input_name(name)], levels)
        for variable in [own for own in graph.deterministics if own.name in case.per_row]:
            graph.deterministics.remove(variable)
        return graph

    def column(self, case: CustomCase, name: str) -> np.ndarray:
        """As the user gave it, in the case's order."""
        values = case.inputs[input_name(name)]
        return np.array(case.coords[name])[values] if name in self.groups else values

    def quantities(self, case: CustomCase, draws: Draws) -> dict[str, np.ndarray]:
        if not case.imputed:
            return named_elements(case, draws)
        labels = case.rows.labels if pd.Index(case.rows.labels).is_unique else case.rows.positions
        return named_elements(case, draws, pd.Series(labels, index=case.rows.positions))

    def interpret(self, case: CustomCase, draws: Draws, quantities: Draws) -> Findings:
        return Findings(notes=case.notes)

    def predict(
        self,
        case: CustomCase,
        draws: Draws,
        new: Any,
        rng: np.random.Generator | None,
        variable: str | None = None,
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        from tailwright.models.custom.prediction import predict

        return predict(self, case, draws, new, rng, variable)

    def describe(self, case: CustomCase | None = None) -> list[str]:
        return (
            case.equations if case else [f"As defined by {getattr(self.define, '__name__', 'your function')}"]
        )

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
