"""The robust growth model: everything but the mean function."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from tailwright.data.columns import as_frame, find_column, parse_times
from tailwright.errors import DataError, Option
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.growth import answers, graph, preparation
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.flexible_draws import FlexibleDraws
from tailwright.models.growth.geometry import Sigmoid
from tailwright.models.growth.scales import Scales
from tailwright.models.growth.strict_draws import CurveDraws
from tailwright.models.growth.warp import Leg
from tailwright.models.parts.priors import Replaceable, add_prior, check_priors

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.models.growth.fit import GrowthBatch, GrowthFit

LOG_UNITS = {"ln": 1.0, "log10": float(np.log(10)), "log2": float(np.log(2))}
NAMES_A_LOGARITHM = re.compile(
    r"(?<![a-z])(log|ln|lg)(?![a-z])|(?<![a-z])(log|ln)(cfu|od|n|count|ufc|mpn)s?(?![a-z])"
)
# Curves are slow to draw and too large to keep for every fit, but the same ones are often wanted twice running.
_latest_curves: list[CurveDraws] = []


@dataclass(frozen=True, repr=False)
class GrowthCurve(Sigmoid, Replaceable, Model[GrowthCase, "GrowthFit", "GrowthBatch"]):
    """Every growth curve is a sigmoid with a smooth departure, and errors that may be wild, persistent and censored."""

    time: str = "hours"
    response: str = "signal"
    _: KW_ONLY
    flexible: bool = True
    noise: str = "correlated"
    baseline: bool = True
    saturation: float | None = None
    detection_limit: float | None = None
    errors: str = "student_t"
    log: bool = False
    logged: str | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    title: ClassVar[str]
    equation: ClassVar[str]
    usual_rate: ClassVar[float]  # times the run; it gives every curve about the same prior slope
    own_priors: ClassVar[Mapping[str, Prior]] = MappingProxyType({})  # for the mean function's parameters
    labels = ("shape",)
    standardised = False
    wraps_user_code = False
    removes_shared_jumps: ClassVar[bool] = True
    # What is added to a prior's draw.
    prior_shifts: ClassVar[Mapping[str, str]] = MappingProxyType({"sigma": "floor", "nu": "2"})

    def __init_subclass__(cls) -> None:
        # Users read the help of `tw.Gompertz`, and not that of this class.
        super().__init_subclass__()
        cls.__doc__ = f"{cls.__doc__ or ''}\n\n{GrowthCurve.__doc__}"

    def __post_init__(self) -> None:
        if self.noise not in ("correlated", "independent"):
            raise ValueError(f'noise must be "correlated" or "independent", not {self.noise!r}.')
        if self.errors not in ("student_t", "normal"):
            raise ValueError(f'errors must be "student_t" or "normal", not {self.errors!r}.')
        if self.logged not in (None, *LOG_UNITS):
            raise ValueError(f'logged must be "log10", "log2" or "ln", not {self.logged!r}.')
        object.__setattr__(self, "log", self.log and not self.logged)
        if self.on_log_scale and not self.baseline:
            raise ValueError("A log-scale curve needs its baseline, since no unit makes it start from 1.")
        for name in ("saturation", "detection_limit"):
            if not isinstance(limit := getattr(self, name), Real | None):
                raise ValueError(f"{name} must be a number, not {limit!r}.")
        check_priors(self.priors, self._parameters, signed=("inflection", "baseline"))
        object.__setattr__(self, "priors", dict(self.priors))

    @classmethod
    def from_json(cls, options: Mapping[str, Any]) -> Self:
        # A file that does not say so holds a strict curve.
        return super().from_json({"flexible": False, **options})

    @property
    def headline(self) -> tuple[str, ...]:  # type: ignore[override]
        return *(["doubling_time"] if self.on_log_scale else []), "height", "lag", "max_slope"

    @property
    def on_log_scale(self) -> bool:
        return self.log or self.logged is not None

    @property
    def log_unit(self) -> float:
        """One unit of the fitted scale, in natural logarithms."""
        return LOG_UNITS[self.logged or "ln"]

    @property
    def prior_rules(self) -> dict[str, str]:
        start = (
            "at or below the first readings" if self.on_log_scale else "spanning zero to the first readings"
        )
        return {
            "height": "HalfStudentT(nu=4, sigma=signal)",
            "inflection": "Normal(mu=start + 0.4 × run, sigma=0.4 × run)",
            "rate": f"LogNormal(mu=log({self.usual_rate:g} / run), sigma=1)",
            **{name: str(prior) for name, prior in self.own_priors.items()},
            "baseline": f"StudentT(nu=4), {start}",
            "sigma": "HalfStudentT(nu=3, sigma=0.05 × signal)",
            "nu": "LogNormal(mu=log(3), sigma=1)",
            "tau": f"Uniform(lower=0, upper=max(run / {self._persistences}, 1.5 × gap))",
            "level_share": "Uniform(lower=0, upper=1)",
            "departure": "LogNormal(mu=log(0.05 × signal), sigma=0.9)",
        }

    @property
    def _persistences(self) -> int:
        """How many times the errors' longest memory fits in the run. What lasts longer is the departure's."""
        return 14 if self.flexible else 8

    @property
    def fitted_response(self) -> str:
        return f"ln({self.response})" if self.log else self.response

    @property
    def measured_response(self) -> str:
        base = {"ln": "e", "log10": "10", "log2": "2"}
        return f"{base[self.logged]}^{self.response}" if self.logged else self.response

    @property
    def _parameters(self) -> list[str]:
        absent = {
            "baseline": not self.baseline,
            "tau": self.noise == "independent",
            "nu": self.errors == "normal",
            "level_share": not (self.log or (self.flexible and not self.logged)),
            "departure": not self.flexible,
        }
        return [name for name in self.prior_rules if not absent.get(name)]

    def priors_for(self, scales: Scales, legs: Sequence[Leg]) -> dict[str, Prior]:
        defaults = self._default_priors(scales)
        if self.flexible:
            # A flat well's signal is only the range of its noise, which a tight prior would leave to the curve.
            defaults["sigma"] = Prior(
                "HalfStudentT", nu=3, sigma=max(0.05 * scales.signal, 2 * scales.scatter)
            )
        if rises := [leg for leg in legs if leg.change > 0]:
            defaults |= self._priors_near(max(rises, key=lambda leg: leg.change), scales.gap)
        return {name: self.priors.get(name, defaults[name]) for name in self._parameters}

    def _priors_near(self, rise: Leg, gap: float) -> dict[str, Prior]:
        """These keep a flexible curve's sigmoid on the main rise. It would otherwise go to any small, sharp step."""
        typical: Any = dict.fromkeys(self.own_priors, 1.0) | {"height": rise.change}
        duration = max(rise.crossed[8] - rise.crossed[2], gap)
        rate = (self.reaches(0.8, typical) - self.reaches(0.2, typical)) / duration
        return {
            "height": Prior(
                "TruncatedNormal", mu=rise.change, sigma=rise.change / 2, lower=0.7 * rise.change
            ),
            "inflection": Prior("Normal", mu=rise.crossed[5], sigma=duration / 2 + gap / 2),
            "rate": Prior("LogNormal", mu=np.log(rate), sigma=0.5),
        }

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        # Part of the first reading may be growth already, though hardly more than what follows it.
        head_start = min(max(scales.first_reading, -scales.rise), scales.rise)
        if self.on_log_scale:  # zero is no special level for a logarithm
            head_start = scales.rise / 2
        return {
            "height": Prior("HalfStudentT", nu=4, sigma=scales.signal),
            "inflection": Prior("Normal", mu=scales.start + 0.4 * scales.run, sigma=0.4 * scales.run),
            "rate": Prior("LogNormal", mu=np.log(self.usual_rate / scales.run), sigma=1),
            **self.own_priors,
            "baseline": Prior(
                "StudentT",
                nu=4,
                mu=scales.first_reading - head_start / 2,
                sigma=abs(head_start) / 2 + 0.03 * scales.signal,
            ),
            "sigma": Prior("HalfStudentT", nu=3, sigma=0.05 * scales.signal),
            "nu": Prior("LogNormal", mu=np.log(3), sigma=1),
            # Errors that could persist for longer would swallow the growth itself.
            "tau": Prior("Uniform", lower=0, upper=max(scales.run / self._persistences, 1.5 * scales.gap)),
            "level_share": Prior("Uniform", lower=0, upper=1),
            "departure": Prior("LogNormal", mu=np.log(0.05 * scales.signal), sigma=0.9),
        }

    def with_priors_of(self, case: GrowthCase) -> Self:
        return replace(self, priors=case.priors)

    def unobserved(self, case: GrowthCase) -> GrowthCase:
        return replace(case, is_observed=False)

    def classes(self) -> Classes[GrowthCase, GrowthFit, GrowthBatch]:
        from tailwright.models.growth.fit import GrowthBatch, GrowthFit
        from tailwright.models.growth.residuals import GrowthLikelihood, GrowthResiduals
        from tailwright.models.growth.view import GrowthView

        return Classes(
            case=GrowthCase,
            fit=GrowthFit,
            batch=GrowthBatch,
            view=GrowthView,
            likelihood=GrowthLikelihood,
            residuals=GrowthResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[GrowthCase | DataError]:
        if self.log and NAMES_A_LOGARITHM.search(find_column(frame, self.response).lower()):
            raise DataError(
                t"The column {self.response!r} seems to hold logarithms already. Say so with "
                t"{Option('logged', 'log10')} or {Option('logged', 'ln')}, or else rename it."
            )
        return preparation.prepare(self, frame, groups)

    def curve_draws(self, case: GrowthCase, draws: Draws) -> CurveDraws:
        for curve in list(_latest_curves):
            if curve.model is self and curve.case is case and curve.draws is draws:
                return curve
        curve = (FlexibleDraws if self.flexible else CurveDraws)(self, case, draws)
        _latest_curves[:] = [curve]
        return curve

    def simulate(self, case: GrowthCase, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """New readings at the fitted times, as (read, draw)."""
        return self.curve_draws(case, draws).simulate(preparation.limits(self, case), rng)

    def structure(self, case: GrowthCase) -> Hashable:
        families = tuple((name, prior.family) for name, prior in case.priors.items())
        return self.kind, families, tuple(sorted(case.inputs)), self.log_unit

    def build(self, case: GrowthCase) -> pm.Model:
        return graph.build(self, case)

    def add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> dict[str, Any]:
        """The sigmoid's height, inflection and rate, and the errors' sigma and nu."""
        import pymc as pm

        added = {name: add_prior(name, families[name], data) for name in ("height", "inflection", "rate")}
        added["sigma"] = data["floor"] + add_prior("sigma", families["sigma"], data, "noise_above_floor")
        if "nu" in families:
            # Below 2, the posterior splits into narrow modes that each ignore a different run of readings.
            added["nu"] = pm.Deterministic("nu", 2 + add_prior("nu", families["nu"], data, "nu_above_2"))
        return added

    def quantities(self, case: GrowthCase, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities_of(self.curve_draws(case, draws))

    def own_quantities(self, curve: CurveDraws, general: Draws) -> dict[str, np.ndarray]:
        """Those that this shape of curve adds, or defines in its own way."""
        return {}

    def interpret(self, case: GrowthCase, draws: Draws, quantities: Draws) -> Findings:
        return answers.interpret(self.curve_draws(case, draws), quantities)

    def units(self, case: GrowthCase) -> dict[str, str]:
        return answers.units(case.time_unit or self.time, self.fitted_response, self.measured_response)

    def predict(
        self, case: GrowthCase, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        time = np.unique(case.time) if new is None else self._new_times(new)
        blocks = self.curve_draws(case, draws).blocks(time, rng)
        index = new.index if isinstance(new, pd.DataFrame) else None
        return pd.DataFrame({self.time: time}, index=index), map(np.exp, blocks) if self.log else blocks

    def _new_times(self, new: Any) -> np.ndarray:
        frame = as_frame(new, self.time)
        column = find_column(frame, self.time)
        times = parse_times(frame, column)
        if times.from_stamps:
            raise DataError("Give the times to predict as hours since the first read, not as time stamps.")
        return times.checked(frame, column).values

    def describe(self, case: GrowthCase | None = None) -> list[str]:
        family = "Normal(sigma)" if self.errors == "normal" else "Student-t(nu, sigma)"
        errors = f"errors ~ {family}, " + (
            "with correlation exp(−Δt / tau)" if self.noise == "correlated" else "independent"
        )
        mean = f"baseline + {self.equation}" if self.baseline else self.equation
        lines = [f"{self.fitted_response} = {mean}{' + smooth' if self.flexible else ''} + error", errors]
        if self.flexible:
            lines.append(
                "smooth ~ Matérn-5/2 process with SD departure, in time that runs faster where the readings move"
            )
        names = list(case.priors) if case else self._parameters
        if "level_share" in names:
            kind = "additive on the measured scale" if self.log else "proportional to the growth"
            lines.append(f"level_share: the share of the errors' variance that is {kind}")
        for name in names:
            prior = (case or self).priors.get(name) or self.prior_rules[name]
            if shift := self.prior_shifts.get(name):
                prior = f"{case.floor:.4g} + {prior}" if case and shift == "floor" else f"{shift} + {prior}"
            is_per_step = (name, self.noise) == ("sigma", "correlated")
            lines.append(f"{'sigma × √(1 − exp(−2 gap / tau))' if is_per_step else name} ~ {prior}")
        if case is None:
            lines += [
                "start, run, gap: the first time, the length of the run and the mean time between reads",
                "signal: the size of a strong rise in the batch; floor: the readings' resolution",
            ]
        return lines

    def named_priors(self, case: GrowthCase) -> list[NamedPrior]:
        moved = {"sigma": "noise_above_floor", "nu": "nu_above_2"} if self.prior_shifts else {}
        if "landmarks" in case.inputs:
            moved["baseline"] = "mean_level"
        return [NamedPrior((name,), moved.get(name, name)) for name in case.priors]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.title} of {self.response} against {self.time}", *self.describe()])
