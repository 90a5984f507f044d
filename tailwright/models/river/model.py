"""The river clean-up model: how much of a pollutant is removed between an inflow and an outflow."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from math import inf, isfinite, log, sqrt
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.data.lab.cells import MEANINGS
from tailwright.data.lab.table import read_table_for
from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.priors import Replaceable, check_priors
from tailwright.models.river import answers
from tailwright.models.river.cases import FLOOR, case_of
from tailwright.models.river.system import SAMPLE_NU

if TYPE_CHECKING:
    import pymc as pm

PAIRED_OPTIONS = ("qualifier", "detection_limit", "flow")


def _duration(given: Any) -> float | str:
    """A number, or the text of a time with its unit."""
    with suppress(TypeError, ValueError):
        if 0 <= float(given) < inf:
            return float(given)
    with suppress(ValueError):
        if re.search("[a-z]", str(given).lower()) and pd.Timedelta(given) >= pd.Timedelta(0):
            return str(given)
    raise ValueError(f'travel_time must be a number, 0 or more, or a duration such as "6h", not {given!r}.')


@dataclass(frozen=True, repr=False)
class River(Replaceable, Model):
    """An inflow level and a removal that both wander in time, read with heavy-tailed errors and detection limits.

    Args:
        time: The column of dates or times, or None if the samples are unrelated.
        inflow, outflow: The two columns of results or, in a long table, the labels of the two stations.
        result: In a long table, the column of results.
        side: In a long table, the column of stations. By default, the one that holds both labels.
        event: A column that pairs samples taken at different times, such as a storm's number.
        series: A column of pollutants or sites, to fit jointly.
        qualifier: The column of flags such as ND. By default, one with a usual name; False for none.
        detection_limit: The column of limits, or a number, for non-detects that do not state their own.
        flow: The column of flows or volumes, for the load reduction. These three can be (inflow, outflow) pairs.
        codes: What other tokens mean: "measured", "nondetect", "above" or "missing".
        zeros: What results of zero or less are: "nondetect" or "missing".
        unit: The unit to convert mixed units to.
        travel_time: How long water takes to reach the outflow, in days or the unit of `time`, or as "6h".
        removal: A formula of the covariates that removal depends on, as in "period + log(flow)".
        season: Whether removal follows a yearly cycle.
        free_slope: Whether to estimate how closely the outflow follows the inflow, rather than assume a ratio.
        errors: "student_t" or "normal".
        log: Whether to model log concentrations, and so a ratio, or concentrations, and so a difference.
        target: A per cent reduction, for the probability of meeting it.
        discharge_limit: A concentration, for the chance that the outflow exceeds it.
        priors: Replacements for the default priors, by name.
    """

    time: str | None = "date"
    inflow: str = "inflow"
    outflow: str = "outflow"
    _: KW_ONLY
    result: str | None = None
    side: str | None = None
    event: str | None = None
    series: str | None = None
    qualifier: Any = None
    detection_limit: Any = None
    flow: Any = None
    codes: Mapping[str, str] = field(default_factory=dict, hash=False)
    zeros: str | None = None
    unit: str | None = None
    travel_time: float | str = 0.0
    removal: str | None = None
    season: bool = False
    free_slope: bool = False
    errors: str = "student_t"
    log: bool = True
    target: float | None = None
    discharge_limit: float | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    kind: ClassVar[str] = "river"
    title: ClassVar[str] = "River clean-up"
    headline: ClassVar[tuple[str, ...]] = ("reduction", "inflow_level", "outflow_level")
    labels: ClassVar[tuple[str, ...]] = ("finding",)
    standardised: ClassVar[bool] = True
    wraps_user_code: ClassVar[bool] = False
    has_sample_effects: ClassVar[bool] = True
    # What is added to a prior's draw.
    prior_shifts: ClassVar[Mapping[str, str]] = MappingProxyType({"sigma": f"{FLOOR} × scale", "nu": "2"})

    def __post_init__(self) -> None:
        for name in PAIRED_OPTIONS:
            if isinstance(value := getattr(self, name), list | tuple):
                if len(value) != 2:
                    raise ValueError(
                        f"{name} is one column, or a pair of them for the inflow and the outflow."
                    )
                object.__setattr__(self, name, tuple(value))
        object.__setattr__(self, "codes", {str(code): meaning for code, meaning in self.codes.items()})
        object.__setattr__(self, "priors", dict(self.priors))
        object.__setattr__(self, "travel_time", _duration(self.travel_time))
        if fault := next(self._faults(), None):
            raise ValueError(fault)
        check_priors(self.priors, self.parameters(), signed=("alpha", "slope", "effect", "phi"))

    def _faults(self) -> Iterator[str]:
        if str(self.inflow).strip().casefold() == str(self.outflow).strip().casefold():
            yield "inflow and outflow must differ."
        if self.side and not self.result:
            yield "side is for a long table. Name its column of concentrations with result=."
        if self.errors not in ("student_t", "normal"):
            yield f'errors must be "student_t" or "normal", not {self.errors!r}.'
        if self.zeros not in (None, "nondetect", "missing"):
            yield f'zeros must be "nondetect" or "missing", not {self.zeros!r}. To keep them, give log=False.'
        if not set(self.codes.values()) <= set(MEANINGS):
            yield f"Each of the codes must mean one of {', '.join(MEANINGS)}."
        travel = self.travel_time
        if (travel or self.season) and self.time is None:
            yield "travel_time and season need a column of times."
        if travel and self.event:
            yield "event pairs the samples already, so travel_time has no part to play."
        if self.series and not (self.log and (self.time or self.event)):
            yield "A joint fit pools ratios of samples taken together, so it needs log=True and time= or event=."
        if self.target is not None and not (isinstance(self.target, Real) and -1e6 < self.target < 100):
            yield f"target is a per cent reduction below 100, not {self.target!r}."
        limit = self.discharge_limit
        if limit is not None and not (isinstance(limit, Real) and isfinite(limit) and limit > 0):
            yield f"discharge_limit is a positive concentration, not {limit!r}."
        if self.removal:
            formula = parse_formula(self.removal)
            if formula.response or formula.groupings or () not in formula.terms:
                yield 'removal takes only predictors, as in "period + log(flow)".'
        if any(
            (prior.family == "LKJ") != (name == "correlation")
            for name, prior in self.priors.items()
            if isinstance(prior, Prior)
        ):
            yield "The prior on correlation, and no other, is LKJ."

    @staticmethod
    def classic(
        time: str = "date", inflow: str = "inflow", outflow: str = "outflow", **options: Any
    ) -> River:
        """The published model: an AR(1) level with no mean, a constant removal and normal errors."""
        return ClassicRiver(time, inflow, outflow, **{"errors": "normal", **options})

    @property
    def covariates(self) -> list[str]:
        variables = parse_formula(self.removal).predictors if self.removal else []
        return list(dict.fromkeys(name for variable in variables for name in variable.columns))

    def to_scale(self, concentration: Any) -> Any:
        return np.log(concentration) if self.log else concentration

    def from_scale(self, value: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.exp(value) if self.log else value

    def clock(self, elapsed: np.ndarray, gap: float) -> np.ndarray:
        return elapsed

    def parameters(self, facts: Mapping[str, Any] | None = None) -> list[str]:
        """Those that have priors."""
        present = {
            "slope": self.free_slope,
            "effect": self.removal or self.season,
            "sample_sd": facts is None or facts["replicated"],
            "nu": self.errors == "student_t",
            **dict.fromkeys(("level_tau", "removal_sd", "removal_tau"), self.time is not None),
            **dict.fromkeys(("pool_sd", "correlation"), self.series),
        }
        return [name for name in self.default_priors(1, 1, 1) if present.get(name, True)]

    def default_priors(self, scale: float, gap: float, run: float) -> dict[str, Prior]:
        def spread(mean: float) -> Prior:
            # Unlike a half-normal, it vanishes at zero, where one source of variation would hide another.
            return Prior("Gamma", alpha=2, beta=2 / (mean * scale))

        memory = Prior("LogNormal", mu=log(sqrt(gap * max(run / 8, gap))), sigma=1)
        return {
            "alpha": Prior("StudentT", nu=4, mu=0, sigma=3 * scale),
            "pool_sd": Prior("LogNormal", mu=log(0.5), sigma=1),
            "effect": Prior("Normal", mu=0, sigma=scale),
            "slope": Prior("Normal", mu=1, sigma=0.6),
            "level_sd": spread(0.8),
            "level_tau": memory,
            "correlation": Prior("LKJ", eta=1.5),
            "removal_sd": spread(0.5),
            "removal_tau": memory,
            "sample_sd": spread(0.3),
            "sigma": spread(0.4),
            "nu": Prior("LogNormal", mu=log(3), sigma=1),
        }

    def classes(self) -> Classes:
        from tailwright.models.river.fit import RiverBatch, RiverFit
        from tailwright.models.river.likelihood import RiverLikelihood
        from tailwright.models.river.residuals import RiverResiduals
        from tailwright.models.river.view import RiverView

        return Classes(
            case=Case,
            fit=RiverFit,
            batch=RiverBatch,
            view=RiverView,
            likelihood=RiverLikelihood,
            residuals=RiverResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        table = read_table_for(frame, self)
        cases: list[Case | DataError] = []
        for rows in groups:
            try:
                cases.append(case_of(table, rows, self))
            except DataError as error:
                cases.append(error)
        return cases

    def structure(self, case: Case) -> Hashable:
        families = tuple((name, prior["family"]) for name, prior in case.facts["priors"].items())
        sizes = len(case.facts["series"]), len(case.facts["design"]["names"])
        return self.kind, families, sizes, tuple(case.latent)

    def build(self, case: Case) -> pm.Model:
        from tailwright.models.river.graph import build

        return build(self, case)

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities(self, case, draws)

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        return answers.interpret(self, case, quantities)

    def units(self, case: Case) -> dict[str, str]:
        return answers.units(self, case)

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        from tailwright.models.river.prediction import predict

        return predict(self, case, draws, new, rng)

    def equations(self, names: Sequence[str]) -> list[str]:
        def read(side: str) -> str:
            return f"log({side})" if self.log else side

        sample = " + sample effect" * ("sample_sd" in names)
        removal = " + effects · covariates" * ("effect" in names) + " + removal(t)" * ("removal_sd" in names)
        shared = f"Student-t({SAMPLE_NU:g}, sample_sd)" if "nu" in names else "Normal(0, sample_sd)"
        timed = ", with correlation exp(−Δt / {}_tau)"
        return [
            f"{read('inflow')} = mean + level(t){sample} + error",
            f"{read('outflow')} = mean + alpha + {'slope × ' * self.free_slope}level(t){removal}{sample} + error",
            "level ~ Normal(0, level_sd)" + (timed.format("level") if self.time else ", anew for each pair"),
            *["removal ~ Normal(0, removal_sd)" + timed.format("removal")] * ("removal_sd" in names),
            *[f"sample effect ~ {shared}, shared by replicates, if there are any"] * bool(sample),
            f"error ~ {'Student-t(nu, sigma)' if 'nu' in names else 'Normal(0, sigma)'}, for each side; "
            "a censored result counts as lying beyond its limit",
            *["each series' alpha ~ Student-t(4, alpha, pool_sd); their levels are correlated"]
            * bool(self.series),
            "the better measured side's mean ~ Normal(its median, 3 × scale)",
        ]

    def named_priors(self, case: Case) -> list[NamedPrior]:
        named = [NamedPrior((name,), f"{name}_unitless") for name in case.facts["priors"]]
        if "phi" not in case.facts["priors"]:
            named.append(NamedPrior(("mean", "inflow_level"), "level_unitless"))
        return named

    def describe(self, case: Case | None = None) -> list[str]:
        names, defaults = self.parameters(case.facts if case else None), self.default_priors(1, 1, 1)
        lines = self.equations(names)
        for name in names:
            prior: object = (
                Prior(**case.facts["priors"][name]) if case else self.priors.get(name, defaults[name])
            )
            if name.endswith("_tau") and not case and name not in self.priors:
                prior = "LogNormal(mu=log √(gap × run / 8), sigma=1), for the median gap and the length of the run"
            shift = self.prior_shifts.get(name)
            lines.append(f"{name} ~ {f'{shift} + ' * bool(shift)}{prior}")
        scale = (
            f"{case.facts['scale']:.4g}"
            if case
            else "1"
            if self.log
            else "the results' SD, which stretches these"
        )
        return [*lines, f"scale = {scale}" + "; effects are for one SD of a covariate" * ("effect" in names)]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.title} from {self.inflow} to {self.outflow}", *self.describe()])


class ClassicRiver(River):
    """The model as published, but with each scale floored: the posterior is improper otherwise."""

    kind = "river_classic"
    title = "Classic river clean-up"
    has_sample_effects = False
    prior_shifts = MappingProxyType({})

    def _faults(self) -> Iterator[str]:
        yield from super()._faults()
        if (
            self.series
            or self.removal
            or self.season
            or self.free_slope
            or self.errors != "normal"
            or not self.time
        ):
            yield "The published model has one series in time, normal errors, a constant removal and no slope."

    def clock(self, elapsed: np.ndarray, gap: float) -> np.ndarray:
        return np.round(elapsed / gap)

    def default_priors(self, scale: float, gap: float, run: float) -> dict[str, Prior]:
        return {
            "alpha": Prior("Normal", mu=0, sigma=10),
            "phi": Prior("Uniform", lower=-1, upper=1),
            **dict.fromkeys(("step_sd", "sigma"), Prior("Pareto", alpha=1, m=FLOOR * scale)),
        }

    def equations(self, names: Sequence[str]) -> list[str]:
        into, out = (f"log({side})" if self.log else side for side in ("inflow", "outflow"))
        return [
            f"{into} ~ Normal(level[t], sigma); {out} ~ Normal(level[t] + alpha, sigma), with a sigma for each side",
            "level[t] ~ Normal(phi × level[t − 1], step_sd), where a step is the median gap between samples",
            "Pareto(1, m) is proportional to 1 / sigma² above the floor m",
        ]
