"""What every model provides. The rest of this package knows a model by this alone."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.case import Case, Draws, Findings
from tailwright.fitting.priors import NamedPrior

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.fitting.batch import Batch
    from tailwright.fitting.likelihood import Likelihood
    from tailwright.fitting.residual_source import ResidualSource
    from tailwright.fitting.result import Fit
    from tailwright.fitting.view import View


@dataclass(frozen=True, kw_only=True)
class Classes[C: Case, F: Fit, B: Batch]:
    """The classes that go with a new kind of model. Those in the example suit any PyMC graph.

    Args:
        case: Its record of one data set.
        fit: What `tw.fit` returns for it.
        batch: What `tw.fit_each` returns for it.
        view: Its words and figures.
        likelihood: Its pointwise likelihood, for the information criteria.
        residuals: Its simulations, for the residuals.

    Examples:
        >>> classes = tw.Classes(
        ...     case=tw.Case,
        ...     fit=tw.Fit,
        ...     batch=tw.Batch,
        ...     view=tw.View,
        ...     likelihood=tw.Likelihood,
        ...     residuals=tw.GraphResiduals,
        ... )
        >>> classes.fit is tw.Fit
        True
    """

    case: type[C]
    fit: type[F]
    batch: type[B]
    view: type[View]
    likelihood: type[Likelihood]
    residuals: type[ResidualSource]


class Model[C: Case, F: Fit, B: Batch](ABC):
    """The base of every model, which is a frozen description that holds no data.

    Subclass it for a new kind of model. Its type arguments are its record of a data set, its fit and its
    batch. If a function of the data says all that you need, `tw.Custom` is shorter.

    Examples:
        >>> model = tw.Gompertz()
        >>> isinstance(model, tw.Model), model.title, model.headline
        (True, 'Gompertz growth curve', ('height', 'lag', 'max_slope'))
    """

    kind: ClassVar[str]  # names the model in saved files
    headline: ClassVar[tuple[str, ...]]  # the quantities that answer the question
    labels: ClassVar[tuple[str, ...]]  # the keys of Findings.labels
    standardised: ClassVar[bool]  # whether the posterior is near zero on the unconstrained scale
    wraps_user_code: ClassVar[bool]  # whether the user gives it code, which a saved file cannot hold

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        # Python checks the abstract methods, but not these.
        if missing := [name for name in Model.__annotations__ if not hasattr(cls, name)]:
            raise TypeError(f"{cls.__name__} must define {', '.join(missing)}.")
        return super().__new__(cls)

    @property
    @abstractmethod
    def title(self) -> str:
        """The model's name in reports."""

    @abstractmethod
    def classes(self) -> Classes[C, F, B]:
        """The classes of its record, fit, batch, view, likelihood and residuals."""

    def check_keys(self, frame: pd.DataFrame, by: Sequence[str]) -> None:  # noqa: B027
        """A chance to refuse the columns that tell a batch's groups apart, if their labels look mistyped."""

    @abstractmethod
    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> Sequence[C | DataError]:
        """Check each group of row positions. A fault of the whole table is raised instead."""

    @abstractmethod
    def structure(self, case: C) -> Hashable:
        """Equal for cases that can share one compiled model; None if nothing can be shared."""

    @abstractmethod
    def build(self, case: C) -> pm.Model:
        """The graph, with each of the case's inputs as `pm.Data`."""

    @abstractmethod
    def quantities(self, case: C, draws: Draws) -> dict[str, np.ndarray]:
        """Draws of each reported quantity, in the user's units."""

    @abstractmethod
    def interpret(self, case: C, draws: Draws, quantities: Draws) -> Findings:
        """Notes, labels, and which of the quantities the data leave open."""

    @abstractmethod
    def units(self, case: C) -> dict[str, str]: ...

    @abstractmethod
    def predict(
        self, case: C, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        """The rows, and blocks of (row, draw) expected values, or new observations if given a generator."""

    @abstractmethod
    def describe(self, case: C | None = None) -> list[str]:
        """The equations and priors, a line each; with a case, the priors' actual numbers."""

    @abstractmethod
    def named_priors(self, case: C) -> list[NamedPrior]:
        """The priors of `describe`, unless it prints the graph's own variables."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """The options. A built-in model is made from them again when a file is loaded."""

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> Self:
        return cls(**options)

    def __repr__(self) -> str:
        return "\n  ".join([self.title, *self.describe()])


def own_subclasses(model: Model) -> list[str]:
    """The names of the user's classes that extend ours, among the model and its options, such as its family."""
    kinds = [type(part) for part in (model, *vars(model).values())]
    return [kind.__name__ for kind in kinds if not _is_ours(kind) and any(map(_is_ours, kind.__mro__))]


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("tailwright.")
