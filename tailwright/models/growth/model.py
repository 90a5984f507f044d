"""The robust growth model: everything but the mean function."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import log2
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.data.columns import as_frame, find_column, parse_times
from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.growth import answers, simulation
from tailwright.models.growth.curves import BatchScale, Curve, batch_scale, read_curves
from tailwright.models.growth.geometry import Sigmoid
from tailwright.models.growth.logarithm import take_logs
from tailwright.models.growth.outline import find_spikes, find_turn, noise_level, running_median
from tailwright.models.parts.priors import Replaceable, add_prior, check_priors, prior_inputs

if TYPE_CHECKING:
    import pymc as pm

MANY_READS = 60
NOISE_KINDS = ("correlated", "independent")


@dataclass(frozen=True)
class Scales:
    """The sizes, in the user's units, that default priors are multiples of."""

    start: float
    run: float
    gap: float
    signal: float
    first_reading: float
    rise: float
    floor: float


@dataclass(frozen=True, repr=False)
class GrowthCurve(Sigmoid, Replaceable, Model):
    """A sigmoid growth curve with errors that may be wild, persistent and saturated.

    Args:
        time: The column of times: numbers in any unit, durations or time stamps.
        response: The column of readings.
        noise: "correlated" lets errors persist from read to read; "independent" does not.
        baseline: Whether the curve starts from an estimated level rather than from zero.
        saturation: Readings at or above this are known only to be at least that high.
        errors: "student_t" discounts wild readings; "normal" does not.
        log: Fit the natural logarithm of the readings, and give a doubling time. For biomass, not dye.
        priors: Replacements for the default priors, by name and in the user's units.
    """

    time: str = "hours"
    response: str = "signal"
    _: KW_ONLY
    noise: str = "correlated"
    baseline: bool = True
    saturation: float | None = None
    errors: str = "student_t"
    log: bool = False
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    kind: ClassVar[str]
    title: ClassVar[str]
    equation: ClassVar[str]
    usual_rate: ClassVar[float]  # times the run; it gives every curve about the same prior slope
    own_priors: ClassVar[Mapping[str, Prior]] = MappingProxyType({})  # for the mean function's parameters
    headline: ClassVar[tuple[str, ...]] = ("height", "lag", "max_slope")
    labels: ClassVar[tuple[str, ...]] = ("shape",)
    standardised: ClassVar[bool] = False
    wraps_user_code: ClassVar[bool] = False
    stops_at_turn: ClassVar[bool] = True
    # What is added to a prior's draw.
    prior_shifts: ClassVar[Mapping[str, str]] = MappingProxyType({"sigma": "floor", "nu": "2"})

    def __post_init__(self) -> None:
        if self.noise not in NOISE_KINDS:
            raise ValueError(f'noise must be "correlated" or "independent", not {self.noise!r}.')
        if self.errors not in ("student_t", "normal"):
            raise ValueError(f'errors must be "student_t" or "normal", not {self.errors!r}.')
        if self.log and not self.baseline:
            raise ValueError("A log-scale curve needs its baseline, since no unit makes it start from 1.")
        if not isinstance(self.saturation, Real | None):
            raise ValueError(f"saturation must be a number, not {self.saturation!r}.")
        check_priors(self.priors, self._parameters, signed=("inflection", "baseline"))
        object.__setattr__(self, "priors", dict(self.priors))

    @property
    def prior_rules(self) -> dict[str, str]:
        start = "at or below the first readings" if self.log else "spanning zero to the first readings"
        return {
            "height": "HalfStudentT(nu=4, sigma=signal)",
            "inflection": "Normal(mu=start + 0.4 × run, sigma=0.4 × run)",
            "rate": f"LogNormal(mu=log({self.usual_rate:g} / run), sigma=1)",
            **{name: str(prior) for name, prior in self.own_priors.items()},
            "baseline": f"StudentT(nu=4), {start}",
            "sigma": "HalfStudentT(nu=3, sigma=0.05 × signal)",
            "nu": "LogNormal(mu=log(3), sigma=1)",
            "tau": "Uniform(lower=0, upper=max(run / 8, 1.5 × gap))",
        }

    @property
    def fitted_response(self) -> str:
        return f"ln({self.response})" if self.log else self.response

    @property
    def fitted_saturation(self) -> float | None:
        return float(np.log(self.saturation)) if self.log and self.saturation else self.saturation

    @property
    def _parameters(self) -> list[str]:
        absent = {
            "baseline": not self.baseline,
            "tau": self.noise == "independent",
            "nu": self.errors == "normal",
        }
        return [name for name in self.prior_rules if not absent.get(name)]

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        # Part of the first reading may be growth already, though hardly more than what follows it.
        head_start = min(max(scales.first_reading, -scales.rise), scales.rise)
        if self.log:  # zero is no special level for a logarithm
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
            "tau": Prior("Uniform", lower=0, upper=max(scales.run / 8, 1.5 * scales.gap)),
        }

    def classes(self) -> Classes:
        from tailwright.models.growth.fit import GrowthBatch, GrowthFit
        from tailwright.models.growth.likelihood import GrowthLikelihood
        from tailwright.models.growth.residuals import GrowthResiduals
        from tailwright.models.growth.view import GrowthView

        return Classes(
            case=Case,
            fit=GrowthFit,
            batch=GrowthBatch,
            view=GrowthView,
            likelihood=GrowthLikelihood,
            residuals=GrowthResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        curves = read_curves(
            frame,
            groups,
            time=self.time,
            response=self.response,
            saturation=self.saturation,
            repeats_allowed=self.noise == "independent",
        )
        scale = batch_scale(curves)
        if self.log:
            curves = [take_logs(c, scale.resolution) if isinstance(c, Curve) else c for c in curves]
            scale = BatchScale(batch_scale(curves).signal, 0)
        return [self._case(curve, scale) if isinstance(curve, Curve) else curve for curve in curves]

    def _case(self, curve: Curve, batch: BatchScale) -> Case:
        # In steps from the curve's own size, so that adding a curve to a stored batch leaves most others as they are.
        signal = (
            curve.extent * 2 ** max(round(4 * log2(batch.signal / curve.extent)) / 4, 0)
            if curve.extent
            else batch.signal
        )
        scales = Scales(
            start=float(curve.time[0]),
            run=float(curve.time[-1] - curve.time[0]),
            gap=float(curve.time[-1] - curve.time[0]) / (len(curve.time) - 1),
            signal=signal,
            first_reading=float(curve.smooth[0]),
            rise=float(curve.smooth.max() - curve.smooth[0]),
            floor=min(max(batch.resolution, 1e-4 * curve.extent), 0.02 * signal),
        )
        defaults = self._default_priors(scales)
        priors = {name: self.priors.get(name, defaults[name]) for name in self._parameters}
        noise = max(noise_level(curve.reading[~curve.saturated]), scales.floor / 2)
        turn, stop = find_turn(curve.time, curve.reading, curve.smooth, signal, noise)
        stop = stop if self.stops_at_turn else len(curve.time)
        time, reading, saturated = curve.time[:stop], curve.reading[:stop], curve.saturated[:stop]
        exact_time = time[~saturated]
        inputs = {"time": exact_time, "reading": reading[~saturated], "floor": np.array(scales.floor)}
        if saturated.any():
            inputs |= {"saturated_time": time[saturated], "saturated_limit": reading[saturated]}
        if stop >= MANY_READS and self.baseline and priors["baseline"].family in ("Normal", "StudentT"):
            inputs["landmarks"] = time[[stop // 6, stop // 2, 5 * stop // 6]]
        if self.noise == "correlated":
            sound = np.flatnonzero(~find_spikes(curve.reading, noise)[:stop][~saturated])
            inputs["mean_gap"] = np.array(scales.gap)
            inputs |= _links("", exact_time, exact_time, sound, scales.run)
            if saturated.any():
                inputs |= _links("saturated_", time[saturated], exact_time, sound, scales.run)
        is_numbered = curve.labels.dtype.kind in "iu"
        return Case(
            inputs | prior_inputs(priors),
            {
                "time": curve.time,
                "reading": curve.reading,
                "saturated": curve.saturated,
                "smooth": curve.smooth,
                "position": curve.positions,
                **({"row_label": curve.labels} if is_numbered else {}),
                **({"measured": np.array([raw.time, raw.reading])} if (raw := curve.measured) else {}),
            },
            {
                "priors": {name: prior.to_json() for name, prior in priors.items()},
                "signal": signal,
                "noise": noise,
                "turn": turn,
                "fitted_reads": stop,
                "time_unit": curve.time_unit,
                "notes": curve.notes,
                "rows": curve.rows,
                "row_labels": None if is_numbered else [str(label) for label in curve.labels],
            },
        )

    def with_readings(self, case: Case, readings: np.ndarray) -> Case:
        """A case with other readings at the same fitted times, and priors on the same batch's scale."""
        count, saturated = len(readings), readings >= simulation.limits(case, self.fitted_saturation)
        if (~saturated).sum() < 3:
            raise DataError("A curve needs 3 readings that are not saturated.")
        time, rows = case.observed["time"][:count], np.arange(count)
        smooth = running_median(readings)
        curve = Curve(time, readings, saturated, smooth, case.facts["time_unit"], [], rows, rows, count)
        return self._case(curve, BatchScale(case.facts["signal"], float(case.inputs["floor"])))

    def structure(self, case: Case) -> Hashable:
        families = tuple((name, prior["family"]) for name, prior in case.facts["priors"].items())
        return self.kind, families, "saturated_time" in case.inputs, "landmarks" in case.inputs

    def build(self, case: Case) -> pm.Model:
        import pymc as pm
        import pytensor.tensor as pt

        families = {name: prior["family"] for name, prior in case.facts["priors"].items()}
        # Transforms keep every parameter in range, so bounds checks would only cost time.
        with pm.Model(check_bounds=False) as model:
            data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
            height, inflection, rate, sigma = self._add_parameters(families, data)
            tails = {"nu": model["nu"]} if "nu" in families else {}
            own = {name: add_prior(name, families[name], data) for name in self.own_priors}
            baseline: Any = 0.0
            if "landmarks" in data:
                # Many reads fix the mean level far better than the baseline, which then lies on a thin curved ridge.
                grown = height * self.progress(rate * (data["landmarks"] - inflection), own, pt).mean()
                moved = data | {"baseline_prior_mu": data["baseline_prior_mu"] + grown}
                level = add_prior("baseline", families["baseline"], moved, variable="mean_level")
                baseline = pm.Deterministic("baseline", level - grown)
            elif self.baseline:
                baseline = add_prior("baseline", families["baseline"], data)
            tau = add_prior("tau", families["tau"], data) if self.noise == "correlated" else None
            if tau is not None:
                # The data fix one step's fresh noise whatever tau is, so that is what the prior is on.
                sigma = sigma / pt.sqrt(-pt.expm1(-2 * data["mean_gap"] / tau))
            if "sigma" not in model.named_vars:
                pm.Deterministic("sigma", sigma)

            def curve(time: Any) -> Any:
                return baseline + height * self.progress(rate * (time - inflection), own, pt)

            expected = curve(data["time"])

            def one_step_ahead(prefix: str, mean: Any) -> dict[str, Any]:
                if tau is None:
                    return {**tails, "mu": mean, "sigma": sigma}
                error = (data["reading"] - expected)[data[f"{prefix}previous"]]
                carried = pt.exp(data[f"{prefix}gap"] * (-1 / tau))
                return {**tails, "mu": mean + carried * error, "sigma": sigma * pt.sqrt(1 - carried**2)}

            reading = pm.StudentT if tails else pm.Normal
            reading("readings", **one_step_ahead("", expected), observed=data["reading"])
            if "saturated_time" in data:
                limit = data["saturated_limit"]
                beyond = reading.dist(**one_step_ahead("saturated_", curve(data["saturated_time"])))
                pm.Censored("saturated_readings", beyond, lower=None, upper=limit, observed=limit)
        return model

    def _add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> tuple[Any, ...]:
        import pymc as pm

        curve = [add_prior(name, families[name], data) for name in ("height", "inflection", "rate")]
        sigma = data["floor"] + add_prior("sigma", families["sigma"], data, variable="noise_above_floor")
        if "nu" in families:
            # Below 2, the posterior splits into narrow modes that each ignore a different run of readings.
            pm.Deterministic("nu", 2 + add_prior("nu", families["nu"], data, variable="nu_above_2"))
        return *curve, sigma

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities(self, case, draws)

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        return answers.interpret(self, case, quantities)

    def units(self, case: Case) -> dict[str, str]:
        return answers.units(case.facts["time_unit"] or self.time, self.fitted_response)

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        time = np.unique(case.observed["time"]) if new is None else self._new_times(new)
        blocks = (
            answers.predict(self, case, draws, time[i : i + 500], rng) for i in range(0, len(time), 500)
        )
        index = new.index if isinstance(new, pd.DataFrame) else None
        return pd.DataFrame({self.time: time}, index=index), map(np.exp, blocks) if self.log else blocks

    def _new_times(self, new: Any) -> np.ndarray:
        frame = as_frame(new, self.time)
        column = find_column(frame, self.time)
        times = parse_times(frame, column)
        if times.from_stamps:
            raise DataError("Give the times to predict as hours since the first read, not as time stamps.")
        return times.checked(frame, column).values

    def describe(self, case: Case | None = None) -> list[str]:
        family = "Normal(sigma)" if self.errors == "normal" else "Student-t(nu, sigma)"
        errors = f"errors ~ {family}, " + (
            "with correlation exp(−Δt / tau)" if self.noise == "correlated" else "independent"
        )
        lines = [f"{self.fitted_response} = {'baseline + ' * self.baseline}{self.equation} + error", errors]
        for name in self._parameters:
            prior = Prior(**case.facts["priors"][name]) if case else self.priors.get(name)
            shift = self.prior_shifts.get(name, "")
            shift = f"{case.inputs['floor']:.4g}" if case and shift == "floor" else shift
            label = (
                "sigma × √(1 − exp(−2 gap / tau))" if (name, self.noise) == ("sigma", "correlated") else name
            )
            lines.append(f"{label} ~ {f'{shift} + ' * bool(shift)}{prior or self.prior_rules[name]}")
        if case is None:
            lines += [
                "start, run, gap: the first time, the length of the run and the mean time between reads",
                "signal: the size of a strong rise in the batch; floor: the readings' resolution",
            ]
        return lines

    def named_priors(self, case: Case) -> list[NamedPrior]:
        moved = {"sigma": "noise_above_floor", "nu": "nu_above_2"} if self.prior_shifts else {}
        if "landmarks" in case.inputs:
            moved["baseline"] = "mean_level"
        return [NamedPrior((name,), moved.get(name, name)) for name in case.facts["priors"]]

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.title} of {self.response} against {self.time}", *self.describe()])


def _links(
    prefix: str, time: np.ndarray, exact_time: np.ndarray, sound: np.ndarray, run: float
) -> dict[str, np.ndarray]:
    """For each read, the last sound read before it and the time since then.

    A wild or saturated reading says nothing about the next error. Following one would teach the model
    that errors do not persist, and its intervals would be too narrow.
    """
    earlier = np.searchsorted(exact_time[sound], time)
    previous = np.concatenate([[0], sound])[earlier]
    # A first read has nothing to follow: an enormous gap makes its correlation zero.
    gap = np.where(earlier == 0, 1e6 * run, time - exact_time[previous])
    return {f"{prefix}previous": previous.astype(np.int32), f"{prefix}gap": gap}
