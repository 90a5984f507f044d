"""Residuals of a model with several observed variables."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.diagnostics.residuals.outcome import Outcome
from tailwright.diagnostics.residuals.scores import joined
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residuals import Residuals

if TYPE_CHECKING:
    from tailwright.fitting.residual_figures import Panel


class ResidualsByVariable(Residuals):
    """Each variable is tested and drawn on its own. Pooled, one that is too wide would hide one that is too narrow."""

    @cached_property
    def outcomes(self) -> list[Outcome]:
        return self._outcomes_with()

    def _outcomes_with(self, **asked: Any) -> list[Outcome]:
        return [
            replace(outcome, variable=name)
            for name, part in self.parts.items()
            for outcome in part._outcomes_with(**asked)
        ]

    def _note(self, outcome: Outcome, adjusted_p: float) -> str:
        return self.parts[outcome.variable]._note(outcome, adjusted_p)

    def _panels(self, **asked: Any) -> dict[str, list[Panel]]:
        return {name: part._panels(**asked)[""] for name, part in self.parts.items()}

    def aggregate(self, by: Any) -> Residuals:
        parts = {name: part.aggregate(by) for name, part in self.parts.items()}
        variables = np.concatenate([[name] * part.rows.total for name, part in parts.items()])
        labels = pd.Index(np.concatenate([part.rows.labels for part in parts.values()]))
        return replace(
            self,
            kind="aggregated",
            scores=joined([part.scores for part in parts.values()]),
            rows=Rows(len(labels), np.arange(len(labels)), labels, keys={"variable": variables}),
            simulate=lambda new_groups: np.vstack([part.simulate(new_groups) for part in parts.values()]),
            notes=next(iter(parts.values())).notes,
            fit=None,
            parts=parts,
        )
