"""The fit of a `Custom` model."""

from typing import Any

import numpy as np
import pandas as pd

from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.result import Fit
from tailwright.models.custom.model import Custom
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

    def _for_arviz(self) -> tuple[Draws, Draws]:
        return _in_users_order(self.model, self.case, self.posterior.variables)


def _in_users_order(
    model: Custom, case: Case, variables: Draws
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The draws and the observed data of a custom model, whose rows may have been sorted."""
    order, variables = np.argsort(case.observed["position"]), dict(variables)
    for name in case.facts.get("imputed", ()):
        del variables[f"{name}_unobserved"]
        if variables[name].shape[2] == len(order):
            variables[name] = variables[name][:, :, order]
    responses = {name: model.column(case, column) for name, column in case.facts.get("responses", {}).items()}
    return variables, {name: values[order] for name, values in (case.observed | responses).items()}
