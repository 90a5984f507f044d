"""The growth curves. A new one is a class here, with its mean function and that function's inverse."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType, ModuleType
from typing import Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.priors import Prior
from tailwright.models.growth.curve import GrowthCurve
from tailwright.models.growth.scales import Scales
from tailwright.models.growth.strict_draws import CurveDraws
from tailwright.models.parts.priors import add_prior


class Gompertz(GrowthCurve):
    """A growth curve that is steepest at 37% of its height.

    Its fit gives the height, the lag and the maximum slope, among other quantities. Print the model to see
    its equation and its priors.

    Args:
        time: The column of times, which may be numbers in any unit, durations or time stamps.
        response: The column of readings. Cells such as <10, ND, >3e5 and TNTC are censored.
        flexible: Whether the curve may depart smoothly from its equation. False holds it to the equation.
        noise: "correlated" lets errors persist from read to read, and "independent" does not.
        baseline: Whether the curve starts from an estimated level rather than from zero.
        saturation: Readings at or above this are known only to be at least that high.
        detection_limit: The limit of a cell such as ND. Readings below it are known only to be that low.
        errors: "student_t" discounts wild readings, and "normal" does not.
        log: Whether to fit the natural logarithm of the readings, which gives a doubling time.
        logged: "log10", "log2" or "ln", if the column holds logarithms already. Answers stay in its units.
        priors: A `tw.Prior` for each default prior to replace, by name and in the data's units.

    Examples:
        >>> model = tw.Gompertz(time="hours", response="signal")
        >>> fit = tw.fit(model, tw.examples.growth_curves(), seed=1)
        >>> fit.reliable, fit.shape
        (True, 'sigmoid')
    """

    kind = "gompertz"
    title = "Gompertz growth curve"
    equation = "height × exp(−exp(−rate × (time − inflection)))"
    usual_rate = 12

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        # Below -6 the result is under 1e-175; the bound keeps gradients finite.
        return library.exp(-library.exp(library.minimum(-z, 6.0)))

    def reaches(self, share: Any, draws: Draws) -> Any:
        return -np.log(-np.log(share))

    @staticmethod
    def classic(
        time: str = "hours",
        response: str = "signal",
        *,
        saturation: float | None = None,
        priors: Mapping[str, Prior] | None = None,
    ) -> Gompertz:
        """Give the published model, a·exp(−b·exp(−ct)), with independent errors and fixed priors.

        Args:
            time: The column of times.
            response: The column of readings.
            saturation: Readings at or above this are known only to be at least that high.
            priors: A `tw.Prior` for each published prior to replace, by name.

        Returns:
            A model, for `tw.fit` or `tw.fit_each`.
        """
        return ClassicGompertz(
            time,
            response,
            flexible=False,
            noise="independent",
            baseline=False,
            saturation=saturation,
            priors=priors or {},
        )


class Logistic(GrowthCurve):
    """A growth curve that is steepest at half its height.

    Args:
        time: The column of times, which may be numbers in any unit, durations or time stamps.
        response: The column of readings. Cells such as <10, ND, >3e5 and TNTC are censored.
        flexible: Whether the curve may depart smoothly from its equation. False holds it to the equation.
        noise: "correlated" lets errors persist from read to read, and "independent" does not.
        baseline: Whether the curve starts from an estimated level rather than from zero.
        saturation: Readings at or above this are known only to be at least that high.
        detection_limit: The limit of a cell such as ND. Readings below it are known only to be that low.
        errors: "student_t" discounts wild readings, and "normal" does not.
        log: Whether to fit the natural logarithm of the readings, which gives a doubling time.
        logged: "log10", "log2" or "ln", if the column holds logarithms already. Answers stay in its units.
        priors: A `tw.Prior` for each default prior to replace, by name and in the data's units.

    Examples:
        >>> fit = tw.fit(tw.Logistic("hours", "signal"), tw.examples.growth_curves(), seed=1)
        >>> fit.grew
        True
    """

    kind = "logistic"
    title = "Logistic growth curve"
    equation = "height / (1 + exp(−rate × (time − inflection)))"
    usual_rate = 18

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        return 1 / (1 + library.exp(library.minimum(-z, 200.0)))

    def reaches(self, share: Any, draws: Draws) -> Any:
        return np.log(share / (1 - share))


class Richards(GrowthCurve):
    """A growth curve whose `asymmetry` is estimated. It is Gompertz as that nears 0, and logistic at 1.

    Args:
        time: The column of times, which may be numbers in any unit, durations or time stamps.
        response: The column of readings. Cells such as <10, ND, >3e5 and TNTC are censored.
        flexible: Whether the curve may depart smoothly from its equation. False holds it to the equation.
        noise: "correlated" lets errors persist from read to read, and "independent" does not.
        baseline: Whether the curve starts from an estimated level rather than from zero.
        saturation: Readings at or above this are known only to be at least that high.
        detection_limit: The limit of a cell such as ND. Readings below it are known only to be that low.
        errors: "student_t" discounts wild readings, and "normal" does not.
        log: Whether to fit the natural logarithm of the readings, which gives a doubling time.
        logged: "log10", "log2" or "ln", if the column holds logarithms already. Answers stay in its units.
        priors: A `tw.Prior` for each default prior to replace, by name and in the data's units.

    Examples:
        >>> fit = tw.fit(tw.Richards("hours", "signal", flexible=False), tw.examples.growth_curves(), seed=1)
        >>> "asymmetry" in fit.draws()
        True
    """

    kind = "richards"
    title = "Richards growth curve"
    equation = "height / (1 + asymmetry × exp(−rate × (time − inflection)))^(1 / asymmetry)"
    usual_rate = 15
    own_priors = MappingProxyType({"asymmetry": Prior("LogNormal", mu=np.log(0.5), sigma=1)})

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        asymmetry = draws["asymmetry"]
        waiting = asymmetry * library.exp(library.minimum(-z, 600.0))
        return library.exp(library.log1p(waiting) * (-1 / asymmetry))

    def reaches(self, share: Any, draws: Draws) -> Any:
        power = -draws["asymmetry"] * np.log(share)
        return np.log(draws["asymmetry"]) - power - np.log(-np.expm1(-power))


@dataclass(frozen=True, repr=False)
class Baranyi(GrowthCurve):
    """Baranyi and Roberts's curve for a log count: a lag, exponential growth at `mu_max`, and a plateau.

    Args:
        time: The column of times, which may be numbers in any unit, durations or time stamps.
        response: The column of readings. Cells such as <10, ND, >3e5 and TNTC are censored.
        flexible: Whether the curve may depart smoothly from its equation. False holds it to the equation.
        noise: "correlated" lets errors persist from read to read, and "independent" does not.
        baseline: This must stay True, since a logarithm has no natural zero.
        saturation: Readings at or above this are known only to be at least that high.
        detection_limit: The limit of a cell such as ND. Readings below it are known only to be that low.
        errors: "student_t" discounts wild readings, and "normal" does not.
        log: Whether to take the natural logarithm of the counts. It must be True unless `logged` is given.
        logged: "log10", "log2" or "ln", if the column holds logarithms already. Answers stay in its units.
        priors: A `tw.Prior` for each default prior to replace, by name and in the data's units.

    Examples:
        >>> counts = tw.examples.challenge_test().query("preservative == 'lactate'")
        >>> fit = tw.fit(tw.Baranyi("day", "cfu"), counts, seed=1)
        >>> fit.time_to(1e7)[["quantity", "p_reached"]]
                    quantity  p_reached
        0  time_to_threshold        1.0
    """

    _: KW_ONLY
    log: bool = True

    kind = "baranyi"
    title = "Baranyi growth curve"
    equation = (
        "ln((1 + exp(z + height / 2)) / (1 + exp(z − height / 2))), with z = rate × (time − inflection),"
    )
    usual_rate = 35

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.on_log_scale:
            raise ValueError(
                'A Baranyi curve is on the log scale. For a column of logarithms, give logged="log10".'
            )

    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        half = self.log_unit * draws["height"] / 2
        # The ratio in the equation, less 1. Past these bounds it no longer changes.
        half, z = library.minimum(half, 150.0), library.clip(z, -300.0, 300.0)
        return library.log1p(library.expm1(2 * half) / (1 + library.exp(half - z))) / (2 * half)

    def reaches(self, share: Any, draws: Draws) -> Any:
        fold = self.log_unit * draws["height"]
        return (share - 0.5) * fold + np.log(np.expm1(-share * fold) / np.expm1((share - 1) * fold))

    def own_quantities(self, curve: CurveDraws, general: Draws) -> dict[str, np.ndarray]:
        """`mu_max` is the rate before any slowing, and so a little above the steepest slope. The lag goes with it."""
        draws, origin = curve.draws, min(curve.case.time[0], 0)
        if self.flexible:
            steepest, fold = (self.log_unit * general[name] for name in ("max_slope", "height"))
            mu_max = steepest / np.tanh(np.maximum(fold, self.log_unit * draws["height"]) / 4)
            return {"lag": general["lag"] + fold / 2 * (1 / steepest - 1 / mu_max), "mu_max": mu_max}
        rate, start = draws["rate"], self.sigmoid(origin, draws)
        waited = rate * (draws["inflection"] - origin) - self.log_unit * draws["height"] / 2
        height = draws["baseline"] + draws["height"] - start
        return {
            "lag": origin + np.logaddexp(0, waited) / rate,
            "mu_max": rate,
            "baseline": start,
            "height": height,
        }


class ClassicGompertz(Gompertz):
    """The published model, but with a floor on sigma: tied readings make the posterior improper otherwise."""

    kind = "gompertz_classic"
    title = "Classic Gompertz growth curve"
    removes_shared_jumps = False
    prior_shifts = MappingProxyType({})
    equation = "a × exp(−b × exp(−c × time))"
    curve_priors = MappingProxyType(dict.fromkeys("abc", Prior("Exponential", lam=1)))
    nu_prior = Prior("BetaPrime", alpha=2, beta=1, scale=0.75)

    @property
    def prior_rules(self) -> dict[str, str]:
        return {name: str(prior) for name, prior in self.curve_priors.items()} | {
            "sigma": "Pareto(1, floor), which is proportional to 1 / sigma²",
            "nu": f"{self.nu_prior}, which is 1.5 nu / (nu + 0.75)³",
        }

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        return {**self.curve_priors, "sigma": Prior("Pareto", alpha=1, m=scales.floor), "nu": self.nu_prior}

    def add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> dict[str, Any]:
        import pymc as pm

        added = {name: add_prior(name, family, data) for name, family in families.items()}
        a, b, c = (added[name] for name in "abc")
        curve = {"height": a, "inflection": pm.math.log(b) / c, "rate": c}
        return added | {name: pm.Deterministic(name, value) for name, value in curve.items()}


SIGMOIDS: dict[str, type[GrowthCurve]] = {curve.kind: curve for curve in GrowthCurve.__subclasses__()}
