"""The Gompertz model as it was published."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from tailwright.fitting.priors import Prior
from tailwright.models.growth.model import Scales
from tailwright.models.growth.sigmoids import Gompertz
from tailwright.models.parts.priors import add_prior


class ClassicGompertz(Gompertz):
    """Sigma is floored: tied readings make the posterior improper otherwise."""

    kind = "gompertz_classic"
    title = "Classic Gompertz growth curve"
    stops_at_turn = False
    prior_shifts = MappingProxyType({})
    equation = "a × exp(−b × exp(−c × time))"

    @property
    def prior_rules(self) -> dict[str, str]:
        return {
            "a": "Exponential(lam=1)",
            "b": "Exponential(lam=1)",
            "c": "Exponential(lam=1)",
            "sigma": "Pareto(alpha=1, m=floor), which is proportional to 1 / sigma²",
            "nu": "BetaPrime(alpha=2, beta=1, scale=0.75), which is 1.5 nu / (nu + 0.75)³",
        }

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        return dict.fromkeys("abc", Prior("Exponential", lam=1)) | {
            "sigma": Prior("Pareto", alpha=1, m=scales.floor),
            "nu": Prior("BetaPrime", alpha=2, beta=1, scale=0.75),
        }

    def _add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> tuple[Any, ...]:
        import pymc as pm

        added = {name: add_prior(name, family, data) for name, family in families.items()}
        a, b, c = (added[name] for name in "abc")
        curve = {"height": a, "inflection": pm.math.log(b) / c, "rate": c}
        return *(pm.Deterministic(name, value) for name, value in curve.items()), added["sigma"]
