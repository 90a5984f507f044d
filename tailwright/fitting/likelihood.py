"""The array of log likelihoods that a fit's DIC, WAIC and leave-one-out all come from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.errors import DataError
from tailwright.fitting.posterior import compile_model, evenly
from tailwright.naming import suggest
from tailwright.progress import task

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit
    from tailwright.inference.density import Density
    from tailwright.inference.observed import Observed

MOST_DRAWS, FEWEST_DRAWS, MOST_CELLS = 4000, 500, 30_000_000
MAX_CELLS = 250_000_000
ESTIMATORS = ("quadrature", "simulation")
NO_GROUPS = "This fit names no group effects, so there are none to integrate out."

# Each row's group, in the user's order; the terms of (draw, group); those at the posterior mean; and their error.
type ByGroup = tuple[np.ndarray, np.ndarray, np.ndarray, float]


@dataclass(frozen=True)
class Likelihood:
    """The pointwise log likelihood of any PyMC graph, from which DIC, WAIC and leave-one-out come.

    A new kind of model names it in its `tw.Classes`, or a subclass that says where that model differs.

    Args:
        fit: The fit whose likelihood this is.

    Examples:
        >>> fit = tw.fit(tw.Regression("y ~ x1", "normal"), tw.examples.noisy_predictors(40), seed=1)
        >>> terms, at_mean = tw.Likelihood(fit).by_row()
        >>> at_mean.shape
        (40,)
    """

    fit: Fit

    @property
    def factors(self) -> dict[str, int]:
        """The number of groups of each factor that has effects."""
        return {}

    def digest(self) -> str:
        """Equal for fits whose likelihoods are densities of the same observations, on the same measure."""
        return hashlib.sha256(b"".join(array.tobytes() for array in self.observations())).hexdigest()

    def observations(self) -> list[np.ndarray]:
        values = [self.in_users_order(own.values()).ravel() for own in self.observed]
        flat = np.concatenate([[], *values])
        return [flat[~np.isnan(flat)], np.array([own.rv.dtype.startswith("float") for own in self.observed])]

    @cached_property
    def observed(self) -> list[Observed]:
        from tailwright.inference.observed import observed_variables

        return list(observed_variables(self.fit.model.build(self.fit.case)).values())

    def in_users_order(self, values: np.ndarray) -> np.ndarray:
        return values

    def order(self, count: int) -> np.ndarray:
        """Puts the model's `count` terms in the user's order."""
        return np.arange(count)

    @task("Computing the likelihood")
    def checked(self, kind: str | None, group: str | None, estimator: str, new_effects: int) -> LogLikelihood:
        """`evaluate`, from the user's options."""
        if kind not in (None, "marginal", "conditional"):
            raise ValueError(f'kind must be "marginal" or "conditional", not {kind!r}.')
        if estimator not in ESTIMATORS or new_effects < 2:
            raise ValueError('estimator must be "quadrature" or "simulation", and new_effects at least 2.')
        return self.evaluate(kind, group, new_effects if estimator == "simulation" else None)

    def evaluate(self, kind: str | None, group: str | None, new_effects: int | None) -> LogLikelihood:
        """With `new_effects`, group effects are integrated out by simulation."""
        if not self.factors and (kind == "marginal" or group):
            raise DataError(NO_GROUPS)
        if group is not None and (group not in self.factors or kind == "conditional"):
            raise DataError(f"group names the factor of a marginal criterion. {suggest(group, self.factors)}")
        if kind == "conditional" or not self.factors:
            values, at_mean = self.by_row()
            order, named = self.order(len(at_mean)), "conditional" if self.factors else "plain"
            return LogLikelihood(values[:, order], at_mean[order], np.arange(len(order)), named)

        factor = group or max(self.factors, key=self.factors.__getitem__)
        index, values, at_mean, error = self.by_group(factor, new_effects)
        # Number the groups by their first rows, so that fits with the same groups line up.
        membership, groups = pd.factorize(index)
        others = " and ".join(name for name in self.factors if name != factor)
        note = f"The effects of {factor} are integrated out{f', given those of {others}' if others else ''}."
        return LogLikelihood(values[:, groups], at_mean[groups], membership, "marginal", "group", error, note)

    def by_row(self) -> tuple[np.ndarray, np.ndarray]:
        """The terms of (draw, row), and those at the posterior mean, in the model's own order."""
        at_mean, points = self.terms_at_mean_and_points()
        return self.density.pointwise(points), at_mean

    def by_group(self, factor: str, new_effects: int | None) -> ByGroup:
        raise TypeError(f"{type(self).__name__} has factors, so it must define by_group.")

    def terms_at_mean_and_points(self) -> tuple[np.ndarray, np.ndarray]:
        from tailwright.inference.observed import observed_variables, support_axes

        graph = self.density.compiled.model
        if not (graph.observed_RVs or graph.potentials):
            raise DataError("The model observes nothing, so it has no likelihood.")
        if graph.potentials:
            raise DataError(
                "The likelihood must be observed variables alone: a Potential cannot be split by row."
            )
        for own in observed_variables(graph).values():
            if own.is_imputed and own.wraps_distribution and support_axes(own.rv):
                raise DataError(
                    f"The density of {own.name!r} includes its imputed values, and cannot be had for the observed "
                    "ones alone. So there are no information criteria."
                )
        at_mean = self.density.pointwise(self.mean[:, None])[0]
        return at_mean, self.density.unconstrain(thinned(self.fit.variables, len(at_mean)))

    @cached_property
    def density(self) -> Density:
        from tailwright.inference.density import Density

        return Density(compile_model(self.fit.model, self.fit.case), self.fit.case.inputs)

    @cached_property
    def mean(self) -> np.ndarray:
        """The posterior mean on the unconstrained scale."""
        points, discrete = self.density.unconstrain(self.fit.complete_draws), self.density.discrete
        mean = points.mean(axis=1)
        if discrete.any():  # a mean of counts is no count
            mean[discrete] = np.quantile(points[discrete], 0.5, axis=1, method="lower")
        return mean


def thinned(draws: Mapping[str, np.ndarray], units: int) -> dict[str, np.ndarray]:
    if units * FEWEST_DRAWS > MAX_CELLS:
        raise DataError(
            f"There are {units:,} observations, and the limit here is {MAX_CELLS // FEWEST_DRAWS:,}."
        )
    # A multiple of four takes as many from each chain.
    return evenly(draws, min(MOST_DRAWS, max(MOST_CELLS // units // 4 * 4, FEWEST_DRAWS)))
