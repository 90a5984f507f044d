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
    def predict(
        self, new: Any = None, level: float = DEFAULT_LEVEL, *, variable: str | None = None
    ) -> pd.DataFrame:
        """The expected value, with its interval, at new rows or else at the fitted ones.

        A categorical or ordinal variable gives each category's probability. If the model observes several
        variables, a column names them, and `variable` picks one.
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
        """Where a new observation would fall: the median and interval of values drawn from the model."""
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
