"""What residuals need from each kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.diagnostics.residuals.scores import Scores
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.posterior import evenly
from tailwright.fitting.residual_rows import Rows

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

BLOCK_ELEMENTS = 60_000  # rows × draws worked on at once
FEW_DRAWS = 20
CONDITIONAL_NOTE = "Each row helped to fit its own prediction, so these residuals tend to look too tight."


@dataclass(frozen=True)
class ResidualSource(ABC):
    fit: Fit
    variable: str | None = None

    @property
    @abstractmethod
    def kinds(self) -> tuple[str, ...]:
        """The first is the default."""

    @property
    @abstractmethod
    def has_variables(self) -> bool:
        """Whether there can be several observed variables to choose among."""

    @property
    def time(self) -> str | None:
        """The column that orders the rows, if they form one series."""
        return None

    @property
    def key(self) -> tuple[str, ...]:
        """What, with the seed, fixes the random numbers."""
        return tuple(map(str, self.fit.key))

    @property
    def is_correlated(self) -> bool:
        """Whether residuals depend on one another even if the model is right, which the tests do not allow for."""
        return False

    def parts(self) -> dict[str, ResidualSource]:
        """One for each variable, if there are several that must be tested apart."""
        return {}

    @abstractmethod
    def rows(self) -> Rows: ...

    @abstractmethod
    def observed(self) -> np.ndarray:
        """The responses of `rows`, in the units that `simulate` gives."""

    def variable_of_rows(self) -> np.ndarray:
        """What each of `rows` is a value of. Values of different variables are not drawn as one distribution."""
        rows = self.rows()
        return rows.keys.get("variable", np.full(len(rows.positions), self.fit.view.response(self.fit)))

    def censoring(self) -> np.ndarray:
        """For each of `rows`: −1 if the value is known only to be below the observed one, 1 if above, else 0."""
        return np.zeros(len(self.observed()), np.int8)

    @abstractmethod
    def scores(self, kind: str, rng: np.random.Generator) -> tuple[Scores, list[str]]:
        """The residuals of `rows`, and notes on them."""

    @abstractmethod
    def simulate(self, count: int, new_groups: bool, rng: np.random.Generator) -> np.ndarray:
        """New responses for `rows`, as (row, simulation)."""

    @abstractmethod
    def replicate(self, rng: np.random.Generator) -> tuple[Model, Case]:
        """A data set like the fitted one, from one posterior draw and with new groups, ready to refit."""

    def is_faithful(self, case: Any) -> bool:
        """Whether floats could hold a replicate as it was drawn."""
        return True

    def draws(self, count: int, rng: np.random.Generator | None = None) -> Mapping[str, np.ndarray]:
        """Evenly spaced draws, or random ones if given a generator."""
        variables = self.fit.complete_draws
        if rng is None:
            return evenly(variables, count, repeat=True)
        chosen = rng.integers(len(next(iter(variables.values()))), size=count)
        return {name: values[chosen] for name, values in variables.items()}


def influence_notes(effective_draws: np.ndarray) -> list[str]:
    if count := np.count_nonzero(effective_draws < FEW_DRAWS):
        return [f"Rows that sway the fit so much that leaving them out is only approximate: {count:,}."]
    return []
