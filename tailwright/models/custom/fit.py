"""The fit of a `Custom` model."""

from typing import Any

import pandas as pd

from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import Fit
from tailwright.seeds import generator_for


class CustomFit(Fit):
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
