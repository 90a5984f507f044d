"""The methods that give a `Fit` its information criteria."""

from functools import cached_property
from typing import Any

from tailwright.diagnostics import criteria
from tailwright.diagnostics.criteria import Criterion, LogLikelihood


class Criteria:
    """The arrays are kept, since all three criteria and `compare` read the same one."""

    @cached_property
    def _likelihoods(self) -> dict[tuple[Any, ...], LogLikelihood]:
        return {}

    def log_likelihood(
        self,
        kind: str | None = None,
        *,
        group: str | None = None,
        estimator: str = "quadrature",
        new_effects: int = 1000,
    ) -> LogLikelihood:
        """The log likelihood of each draw and group, or of each draw and observation.

        Args:
            kind: "marginal" (the default for a mixed model) integrates out group effects, and so speaks of
                new groups. "conditional" keeps the fitted effects, and speaks of new rows in the same groups.
            group: The factor to integrate out, if there are several. By default, the one with most groups.
            estimator: "quadrature", or "simulation", which averages over `new_effects` newly drawn effects.
        """
        from tailwright.fitting.likelihood import log_likelihood

        key = (kind, group, estimator, new_effects)
        if key not in self._likelihoods:
            self._likelihoods[key] = log_likelihood(self, *key)  # type: ignore[arg-type]
        return self._likelihoods[key]

    def kind_for(self, criterion: str, kind: str | None) -> str | None:
        """The kind of likelihood that a criterion reads."""
        return kind

    def dic(self, kind: str | None = None, **options: Any) -> Criterion:
        """The deviance information criterion. The options are those of `log_likelihood`."""
        return criteria.dic(self.log_likelihood(kind, **options))

    def waic(self, kind: str | None = None, **options: Any) -> Criterion:
        return criteria.waic(self.log_likelihood(self.kind_for("waic", kind), **options))

    def loo(self, kind: str | None = None, **options: Any) -> Criterion:
        """Leave one group out or, if conditional, one observation, by Pareto-smoothed importance sampling."""
        return criteria.loo(self.log_likelihood(self.kind_for("loo", kind), **options))
