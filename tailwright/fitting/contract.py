"""What the fitting layer needs from a model."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.models.parts.priors import NamedPrior

if TYPE_CHECKING:
    import pymc as pm

# Arrays of (draw, *shape), with the chains run together.
Draws = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Case:
    """One checked data set, ready to fit."""

    inputs: dict[str, np.ndarray]  # the values of the PyMC model's pm.Data
    observed: dict[str, np.ndarray]  # the data in the user's units, for figures and prediction
    facts: dict[str, Any]  # whatever else the model wants to remember, as JSON values

    @property
    def row_labels(self) -> np.ndarray:
        """The user's index at each observed row: numbers are kept as an array, and other labels as text."""
        return np.array(self.facts["row_labels"]) if self.facts["row_labels"] else self.observed["row_label"]

    @property
    def latent(self) -> list[str]:
        """The variables with an entry for each reading. They answer no question, so few of their draws are kept."""
        return self.facts.get("latent", [])


@dataclass(frozen=True)
class Findings:
    """What a posterior says beyond its numbers."""

    labels: dict[str, str] = field(default_factory=dict)  # columns of a batch's status table
    undetermined: dict[str, str] = field(default_factory=dict)  # quantity: why it gets no number
    notes: list[str] = field(default_factory=list)
    bounds: dict[str, str] = field(
        default_factory=dict
    )  # quantity: the one end, "lower" or "upper", that is known


class Model(Protocol):
    """A frozen description that holds no data."""

    kind: ClassVar[str]  # names the model in saved files
    headline: ClassVar[tuple[str, ...]]  # the quantities that answer the question
    labels: ClassVar[tuple[str, ...]]  # the keys of Findings.labels
    standardised: ClassVar[bool]  # whether the posterior is near zero on the unconstrained scale

    @property
    def title(self) -> str: ...

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> Sequence[Case | DataError]:
        """Check each group of row positions. A fault of the whole table is raised instead."""

    def structure(self, case: Case) -> Hashable:
        """Equal for cases that can share one compiled model; None if nothing can be shared."""

    def build(self, case: Case) -> pm.Model: ...

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        """Draws of each reported quantity, in the user's units."""

    def interpret(self, case: Case, quantities: Draws) -> Findings: ...

    def units(self, case: Case) -> dict[str, str]: ...

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        """The rows, and blocks of (row, draw) expected values, or new observations if given a generator."""

    def describe(self, case: Case | None = None) -> list[str]:
        """The equations and priors, a line each; with a case, the priors' actual numbers."""

    def named_priors(self, case: Case) -> list[NamedPrior]:
        """The priors of `describe`, unless it prints the graph's own variables."""

    def to_json(self) -> dict[str, Any]: ...
