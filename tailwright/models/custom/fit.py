"""The fit of a `Custom` model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.fitting.case import Draws
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import Fit
from tailwright.models.custom.case import CustomCase
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.models.custom.model import Custom  # noqa: F401 (named in a string below)


class CustomFit(Fit["Custom", CustomCase]):
    """The fit of a `tw.Custom` model."""

    def predict(
        self, new: Any = None, level: float = DEFAULT_LEVEL, *, variable: str | None = None
    ) -> pd.DataFrame:
        """Predict the expected value, with its interval.

        A categorical or ordinal variable gives each category's probability.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.
            variable: One of the observed variables. By default all are predicted, and a column names them.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        return self._predict(new, level, None, variable=variable)

    def predict_observation(
        self,
        new: Any = None,
        level: float = DEFAULT_LEVEL,
        *,
        seed: int | None = None,
        variable: str | None = None,
    ) -> pd.DataFrame:
        """Predict where a new observation would fall, from values drawn from the model.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.
            seed: Fixes the random draws. By default the fit's seed is used.
            variable: One of the observed variables. By default all are predicted.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        rng = generator_for(self.seed if seed is None else seed, ("observation",))
        return self._predict(new, level, rng, variable=variable)

    def _for_arviz(self) -> tuple[Draws, Draws]:
        """In the user's order, since the rows may have been sorted."""
        case, variables = self.case, dict(self.posterior.variables)
        order = np.argsort(case.rows.positions)
        for name in case.imputed:
            del variables[f"{name}_unobserved"]
            if variables[name].shape[2] == len(order):
                variables[name] = variables[name][:, :, order]
        responses = {name: self.model.column(case, column) for name, column in case.responses.items()}
        return variables, {name: own[order] for name, own in (case.observed_data() | responses).items()}
