"""The river clean-up model: how much of a pollutant is removed between an inflow and an outflow."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from math import inf, isfinite, log, sqrt
from numbers import Real
from string.templatelib import Template
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from tailwright.data.lab.cells import MEANINGS
from tailwright.data.lab.dates import read_duration
from tailwright.errors import DataError, Option
from tailwright.fitting.case import Draws
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.table import check_labels
from tailwright.models.parts.priors import Replaceable, check_priors
from tailwright.models.river import answers
from tailwright.models.river.case import FLOOR, SIDES, RiverCase
from tailwright.models.river.noise import SAMPLE_NU
from tailwright.models.river.prepare import case_of
from tailwright.models.river.table import RiverTable

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.models.river.fit import RiverBatch, RiverFit

PAIRED_OPTIONS = ("qualifier", "detection_limit", "flow")


@dataclass(frozen=True, repr=False)
class River(Replaceable, Model[RiverCase, "RiverFit", "RiverBatch"]):
    """How much of a pollutant is removed between an inflow and an outflow.

    The inflow's level and the removal both wander in time, and are read with heavy-tailed errors and
    detection limits. The answer is the per cent `reduction`.

    Args:
        time: The column of dates or times, or None if the samples are unrelated.
        result: In a long table, the column of results.
        side: In a long table, the column of stations. By default, the one that holds both labels.
        event: A column that pairs samples taken at different times, such as a storm's number.
        series: A column of pollutants or sites, to fit jointly.
        replicates: Columns whose labels tell replicates apart, rather than pollutants or places.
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
        inflow: The column of the inflow's results or, in a long table, the label of its station.
        outflow: The same for the outflow.

    Examples:
        >>> model = tw.River(time="date", inflow="inflow", outflow="outflow")
        >>> fit = tw.fit(model, tw.examples.river_samples(20, replicates=1), seed=1)
        >>> fit.probability(reduction=25) > 0.95
        True
    """

    time: str | None = "date"
    inflow: str = "inflow"
    outflow: str = "outflow"
    _: KW_ONLY
    result: str | None = None
    side: str | None = None
    event: str | None = None
    series: str | None = None
    replicates: Any = ()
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
    # What is added to a prior's draw.
    prior_shifts: ClassVar[Mapping[str, str]] = MappingProxyType({"sigma": f"{FLOOR} × scale", "nu": "2"})

    def __post_init__(self) -> None:
        for name in PAIRED_OPTIONS:
            if isinstance(value := getattr(self, name), list | tuple):
                object.__setattr__(self, name, tuple(value))
        replicates = [self.replicates] if isinstance(self.replicates, str) else self.replicates
        object.__setattr__(self, "replicates", tuple(replicates))
        object.__setattr__(self, "codes", {str(code): meaning for code, meaning in self.codes.items()})
        object.__setattr__(self, "priors", dict(self.priors))
        travel, has_unit = read_duration(self.travel_time)
        if not 0 <= travel < inf:
            raise DataError(
                f'travel_time must be a number, 0 or more, or a duration such as "6h", not {self.travel_time!r}.'
            )
        object.__setattr__(self, "travel_time", str(self.travel_time) if has_unit else travel)
        if fault := next(self._faults(), None):
            raise DataError(fault)
        check_priors(self.priors, self.all_priors(), signed=("alpha", "slope", "effect", "phi"))

    def _faults(self) -> Iterator[str | Template]:
        for name in PAIRED_OPTIONS:
            if isinstance(value := getattr(self, name), tuple) and len(value) != 2:
                yield f"{name} is one column, or a pair of them for the inflow and the outflow."
        if str(self.inflow).strip().casefold() == str(self.outflow).strip().casefold():
            yield "inflow and outflow must differ."
        if self.side and not self.result:
            yield t"side is for a long table. Name its column of concentrations with {Option('result')}."
        if self.errors not in ("student_t", "normal"):
            yield f'errors must be "student_t" or "normal", not {self.errors!r}.'
        if self.zeros not in (None, "nondetect", "missing"):
            keep = Option("no_log", python="log=False", flag="--no-log")
            yield t'zeros must be "nondetect" or "missing", not {self.zeros!r}. To keep them, give {keep}.'
        if not set(self.codes.values()) <= set(MEANINGS):
            yield f"Each of the codes must mean one of {', '.join(MEANINGS)}."
        travel = self.travel_time
        if (travel or self.season) and self.time is None:
            yield "travel_time and season need a column of times."
        if travel and self.event:
            yield "event pairs the samples already, so travel_time has no part to play."
        if self.series and not (self.log and (self.time or self.event)):
            logs = Option("no_log", python="log=True", flag="logarithms")
            pairing = t"{Option('time')} or {Option('event')}"
            yield t"A joint fit pools ratios of samples taken together, so it needs {logs} and {pairing}."
        if self.target is not None and not (isinstance(self.target, Real) and -1e6 < self.target < 100):
            yield f"target is a per cent reduction below 100, not {self.target!r}."
        limit = self.discharge_limit
        if limit is not None and not (isinstance(limit, Real) and isfinite(limit) and limit > 0):
            yield f"discharge_limit is a positive concentration, not {limit!r}."
        if self.removal:
            formula = parse_formula(self.removal)
            if (
                formula.response
                or formula.groupings
                or formula.smooths
                or formula.offsets
                or () not in formula.terms
            ):
                yield 'removal takes only predictors, as in "period + log(flow)".'
        families = {name: prior.family for name, prior in self.priors.items() if isinstance(prior, Prior)}
        if any((family == "LKJ") != (name == "correlation") for name, family in families.items()):
            yield "The prior on correlation, and no other, is LKJ."

    @staticmethod
    def classic(
        time: str = "date", inflow: str = "inflow", outflow: str = "outflow", **options: Any
    ) -> River:
        """Give the published model, which has an AR(1) level with no mean, a constant removal and normal errors.

        Args:
            time: The column of dates or times.
            inflow: The column of the inflow's results.
            outflow: The column of the outflow's results.
            **options: Other options of `tw.River`, apart from those that extend the published model.

        Returns:
            A model, for `tw.fit` or `tw.fit_each`.
        """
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

    def columns(self, case: RiverCase, time: np.ndarray, channel: np.ndarray) -> dict[str, np.ndarray]:
        """What tells readings apart, under the user's names."""
        given = (self.time, case.as_given(time)), (self.series, np.array(case.series)[channel // 2])
        return {name: values for name, values in given if name} | {"side": np.array(SIDES)[channel % 2]}

    def all_priors(self, scale: float = 1, gap: float = 1, run: float = 1) -> dict[str, Prior]:
        """The user's or the default, for each parameter that these options give the model."""
        present = {
            "slope": self.free_slope,
            "effect": self.removal or self.season,
            "nu": self.errors == "student_t",
            **dict.fromkeys(("level_tau", "removal_sd", "removal_tau"), self.time is not None),
            **dict.fromkeys(("pool_sd", "correlation"), self.series),
        }
        defaults = self.default_priors(scale, gap, run)
        return {name: self.priors.get(name, own) for name, own in defaults.items() if present.get(name, True)}

    def with_priors_of(self, case: RiverCase) -> Self:
        return replace(self, priors=case.priors)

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

    def classes(self) -> Classes[RiverCase, RiverFit, RiverBatch]:
        from tailwright.models.river.fit import RiverBatch, RiverFit
        from tailwright.models.river.likelihood import RiverLikelihood
        from tailwright.models.river.residuals import RiverResiduals
        from tailwright.models.river.view import RiverView

        return Classes(
            case=RiverCase,
            fit=RiverFit,
            batch=RiverBatch,
            view=RiverView,
            likelihood=RiverLikelihood,
            residuals=RiverResiduals,
        )

    def check_keys(self, frame: pd.DataFrame, by: Sequence[str]) -> None:
        for column in by:
            check_labels(frame, column, may_be_numbers=False)

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[RiverCase | DataError]:
        table = RiverTable(frame, self)
        cases: list[RiverCase | DataError] = []
        for rows in groups:
            try:
                cases.append(case_of(table, rows))
            except DataError as error:
                cases.append(error)
        return cases

    def structure(self, case: RiverCase) -> Hashable:
        families = tuple((name, prior.family) for name, prior in case.priors.items())
        return self.kind, families, (len(case.series), len(case.covariates.names)), tuple(case.latent)

    def build(self, case: RiverCase) -> pm.Model:
        from tailwright.models.river.graph import build

        return build(case)

    quantities = answers.quantities
    interpret = answers.interpret
    units = answers.units

    def predict(
        self, case: RiverCase, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        from tailwright.models.river.prediction import predict

        return predict(self, case, draws, new, rng)

    def _scaled(self, side: str) -> str:
        return f"log({side})" if self.log else side

    def equations(self, names: Collection[str]) -> Iterator[str]:
        effects = " + effects · covariates" if "effect" in names else ""
        removal = " + removal(t)" if "removal_sd" in names else ""
        sample = " + sample effect" if "sample_sd" in names else ""
        level = "slope × level(t)" if self.free_slope else "level(t)"
        timed = "with correlation exp(−Δt / {}_tau)"
        yield f"{self._scaled('inflow')} = mean + level(t){sample} + error"
        yield f"{self._scaled('outflow')} = mean + alpha + {level}{effects}{removal}{sample} + error"
        yield f"level ~ Normal(0, level_sd), {timed.format('level') if self.time else 'anew for each pair'}"
        if removal:
            yield f"removal ~ Normal(0, removal_sd), {timed.format('removal')}"
        if sample:
            shared = f"Student-t({SAMPLE_NU:g}, sample_sd)" if "nu" in names else "Normal(0, sample_sd)"
            yield f"sample effect ~ {shared}, shared by replicates, if there are any"
        error = "Student-t(nu, sigma)" if "nu" in names else "Normal(0, sigma)"
        yield f"error ~ {error}, for each side; a censored result counts as lying beyond its limit"
        if self.series:
            yield "each series' alpha ~ Student-t(4, alpha, pool_sd); their levels are correlated"
        yield "the better measured side's mean ~ Normal(its median, 3 × scale)"

    def named_priors(self, case: RiverCase) -> list[NamedPrior]:
        named = [NamedPrior((name,), f"{name}_unitless") for name in case.priors]
        return named if case.is_classic else [*named, NamedPrior(("mean", "inflow_level"), "level_unitless")]

    def describe(self, case: RiverCase | None = None) -> list[str]:
        priors = case.priors if case else self.all_priors()
        lines = list(self.equations(priors))
        for name, prior in priors.items():
            shown = f"{self.prior_shifts[name]} + {prior}" if name in self.prior_shifts else prior
            if name.endswith("_tau") and not case and name not in self.priors:
                shown = "LogNormal(mu=log √(gap × run / 8), sigma=1), for the median gap and the length of the run"
            lines.append(f"{name} ~ {shown}")
        unknown_scale = "1" if self.log else "the results' SD, which stretches these"
        effects = "; effects are for one SD of a covariate" if "effect" in priors else ""
        return [*lines, f"scale = {f'{case.scale:.4g}' if case else unknown_scale}{effects}"]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.title} from {self.inflow} to {self.outflow}", *self.describe()])


class ClassicRiver(River):
    """The model as published, but with each scale floored: the posterior is improper otherwise."""

    kind = "river_classic"
    title = "Classic river clean-up"
    prior_shifts = MappingProxyType({})

    def _faults(self) -> Iterator[str | Template]:
        yield from super()._faults()
        extensions = self.series, self.removal, self.season, self.free_slope, self.errors != "normal"
        if any(extensions) or not self.time:
            yield "The published model has one series in time, normal errors, a constant removal and no slope."

    def default_priors(self, scale: float, gap: float, run: float) -> dict[str, Prior]:
        return {
            "alpha": Prior("Normal", mu=0, sigma=10),
            "phi": Prior("Uniform", lower=-1, upper=1),
            **dict.fromkeys(("step_sd", "sigma"), Prior("Pareto", alpha=1, m=FLOOR * scale)),
        }

    def equations(self, names: Collection[str]) -> Iterator[str]:
        into, out = map(self._scaled, SIDES)
        yield f"{into} ~ Normal(level[t], sigma); {out} ~ Normal(level[t] + alpha, sigma), with a sigma for each side"
        yield "level[t] ~ Normal(phi × level[t − 1], step_sd), where a step is the median gap between samples"
        yield "Pareto(1, m) is proportional to 1 / sigma² above the floor m"
