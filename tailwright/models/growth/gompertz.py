"""The robust Gompertz growth model."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.columns import find_column, parse_times, unreadable_message
from tailwright.errors import DataError
from tailwright.models.contract import Case, Draws, Findings
from tailwright.models.growth import answers, sigmoid, simulation
from tailwright.models.growth.curves import BatchScale, Curve, batch_scale, read_curves
from tailwright.models.growth.outline import find_spikes, find_turn, noise_level, running_median
from tailwright.models.priors import Prior, Replaceable, add_prior, check_priors, prior_inputs

if TYPE_CHECKING:
    import pymc as pm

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
class Gompertz(Replaceable):
    """A Gompertz growth curve with Student-t errors.

    Args:
        time: The column of times: numbers in any unit, durations or time stamps.
        response: The column of readings.
        noise: "correlated" lets errors persist from read to read; "independent" does not.
        baseline: Whether the curve starts from an estimated level rather than from zero.
        saturation: Readings at or above this are known only to be at least that high.
        priors: Replacements for the default priors, by name and in the user's units.
    """

    time: str = "hours"
    response: str = "signal"
    _: KW_ONLY
    noise: str = "correlated"
    baseline: bool = True
    saturation: float | None = None
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    kind: ClassVar[str] = "gompertz"
    title: ClassVar[str] = "Gompertz growth curve"
    headline: ClassVar[tuple[str, ...]] = ("height", "lag", "max_slope")
    labels: ClassVar[tuple[str, ...]] = ("shape",)
    standardised: ClassVar[bool] = False
    stops_at_turn: ClassVar[bool] = True
    # What is added to a prior's draw.
    prior_shifts: ClassVar[Mapping[str, str]] = MappingProxyType({"sigma": "floor", "nu": "2"})
    equation: ClassVar[str] = "height × exp(−exp(−rate × (time − inflection)))"
    prior_rules: ClassVar[Mapping[str, str]] = MappingProxyType(
        {
            "height": "HalfStudentT(nu=4, sigma=signal)",
            "inflection": "Normal(mu=start + 0.4 × run, sigma=0.4 × run)",
            "rate": "LogNormal(mu=log(12 / run), sigma=1)",
            "baseline": "StudentT(nu=4), spanning zero to the first readings",
            "sigma": "HalfStudentT(nu=3, sigma=0.05 × signal)",
            "nu": "LogNormal(mu=log(3), sigma=1)",
            "tau": "Uniform(lower=0, upper=max(run / 8, 1.5 × gap))",
        }
    )

    def __post_init__(self) -> None:
        if self.noise not in NOISE_KINDS:
            raise ValueError(f'noise must be "correlated" or "independent", not {self.noise!r}.')
        if not isinstance(self.saturation, Real | None):
            raise ValueError(f"saturation must be a number, not {self.saturation!r}.")
        check_priors(self.priors, self._parameters, signed=("inflection", "baseline"))
        object.__setattr__(self, "priors", dict(self.priors))

    @staticmethod
    def classic(
        time: str = "hours",
        response: str = "signal",
        *,
        saturation: float | None = None,
        priors: Mapping[str, Prior] | None = None,
    ) -> "Gompertz":
        """The published model: a·exp(−b·exp(−ct)), independent errors and fixed priors."""
        options = {"saturation": saturation, "priors": priors or {}}
        return ClassicGompertz(time, response, noise="independent", baseline=False, **options)  # type: ignore[arg-type]

    @property
    def _parameters(self) -> list[str]:
        absent = {"baseline": not self.baseline, "tau": self.noise == "independent"}
        return [name for name in self.prior_rules if not absent.get(name)]

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        # Part of the first reading may be growth already, though hardly more than what follows it.
        head_start = min(max(scales.first_reading, -scales.rise), scales.rise)
        return {
            "height": Prior("HalfStudentT", nu=4, sigma=scales.signal),
            "inflection": Prior("Normal", mu=scales.start + 0.4 * scales.run, sigma=0.4 * scales.run),
            "rate": Prior("LogNormal", mu=np.log(12 / scales.run), sigma=1),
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

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        curves = read_curves(
            frame,
            groups,
            time=self.time,
            response=self.response,
            saturation=self.saturation,
            repeats_allowed=self.noise == "independent",
        )
        usable = [curve for curve in curves if isinstance(curve, Curve)]
        scale = batch_scale(usable) if usable else BatchScale(1, 0)
        return [self._case(curve, scale) if isinstance(curve, Curve) else curve for curve in curves]

    def _case(self, curve: Curve, batch: BatchScale) -> Case:
        signal = max(batch.signal, curve.extent)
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
        count, saturated = len(readings), readings >= simulation.limits(case, self.saturation)
        if (~saturated).sum() < 3:
            raise DataError("A curve needs 3 readings that are not saturated.")
        time, rows = case.observed["time"][:count], np.arange(count)
        smooth = running_median(readings)
        curve = Curve(time, readings, saturated, smooth, case.facts["time_unit"], [], rows, rows, count)
        return self._case(curve, BatchScale(case.facts["signal"], float(case.inputs["floor"])))

    def structure(self, case: Case) -> Hashable:
        families = tuple((name, prior["family"]) for name, prior in case.facts["priors"].items())
        return self.kind, families, "saturated_time" in case.inputs

    def build(self, case: Case) -> "pm.Model":
        import pymc as pm
        import pytensor.tensor as pt

        families = {name: prior["family"] for name, prior in case.facts["priors"].items()}
        # Transforms keep every parameter in range, so bounds checks would only cost time.
        with pm.Model(check_bounds=False) as model:
            data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
            height, inflection, rate, sigma, nu = self._add_parameters(families, data)
            baseline = add_prior("baseline", families["baseline"], data) if self.baseline else 0.0
            tau = add_prior("tau", families["tau"], data) if self.noise == "correlated" else None
            if tau is not None:
                # The data fix one step's fresh noise whatever tau is, so that is what the prior is on.
                sigma = sigma / pt.sqrt(-pt.expm1(-2 * data["mean_gap"] / tau))
            if "sigma" not in model.named_vars:
                pm.Deterministic("sigma", sigma)

            def curve(time: Any) -> Any:
                return baseline + height * sigmoid.progress(rate * (time - inflection), pt)

            expected = curve(data["time"])

            def one_step_ahead(prefix: str, mean: Any) -> dict[str, Any]:
                if tau is None:
                    return {"nu": nu, "mu": mean, "sigma": sigma}
                error = (data["reading"] - expected)[data[f"{prefix}previous"]]
                carried = pt.exp(data[f"{prefix}gap"] * (-1 / tau))
                return {"nu": nu, "mu": mean + carried * error, "sigma": sigma * pt.sqrt(1 - carried**2)}

            pm.StudentT("readings", **one_step_ahead("", expected), observed=data["reading"])
            if "saturated_time" in data:
                limit = data["saturated_limit"]
                beyond = pm.StudentT.dist(**one_step_ahead("saturated_", curve(data["saturated_time"])))
                pm.Censored("saturated_readings", beyond, lower=None, upper=limit, observed=limit)
        return model

    def _add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> tuple[Any, ...]:
        import pymc as pm

        curve = [add_prior(name, families[name], data) for name in ("height", "inflection", "rate")]
        sigma = data["floor"] + add_prior("sigma", families["sigma"], data, variable="noise_above_floor")
        # Below 2, the posterior splits into narrow modes that each ignore a different run of readings.
        nu = 2 + add_prior("nu", families["nu"], data, variable="nu_above_2")
        return *curve, sigma, pm.Deterministic("nu", nu)

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities(case, draws)

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        return answers.interpret(case, quantities)

    def units(self, case: Case) -> dict[str, str]:
        return answers.units(case.facts["time_unit"] or self.time, self.response)

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        time = np.unique(case.observed["time"]) if new is None else self._new_times(new)
        blocks = (answers.predict(case, draws, time[i : i + 500], rng) for i in range(0, len(time), 500))
        index = new.index if isinstance(new, pd.DataFrame) else None
        return pd.DataFrame({self.time: time}, index=index), blocks

    def _new_times(self, new: Any) -> np.ndarray:
        frame = (
            new
            if isinstance(new, pd.DataFrame)
            else pd.DataFrame(new if isinstance(new, dict) else {self.time: np.atleast_1d(new)})
        )
        column = find_column(frame, self.time)
        times = parse_times(frame, column)
        if times.from_stamps:
            raise DataError("Give the times to predict as hours since the first read, not as time stamps.")
        if times.unreadable.any():
            raise DataError(unreadable_message(frame, column, np.flatnonzero(times.unreadable)))
        return times.values

    def describe(self, case: Case | None = None) -> list[str]:
        errors = "errors ~ Student-t(nu, sigma), " + (
            "with correlation exp(−Δt / tau)" if self.noise == "correlated" else "independent"
        )
        lines = [f"{self.response} = {'baseline + ' * self.baseline}{self.equation} + error", errors]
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

    def __repr__(self) -> str:
        return "\n  ".join([f"{self.title} of {self.response} against {self.time}", *self.describe()])


class ClassicGompertz(Gompertz):
    """The model as published, but with sigma floored: tied readings make its posterior improper otherwise."""

    kind = "gompertz_classic"
    title = "Classic Gompertz growth curve"
    stops_at_turn = False
    prior_shifts = MappingProxyType({})
    equation = "a × exp(−b × exp(−c × time))"
    prior_rules = MappingProxyType(
        {
            "a": "Exponential(lam=1)",
            "b": "Exponential(lam=1)",
            "c": "Exponential(lam=1)",
            "sigma": "Pareto(alpha=1, m=floor), which is proportional to 1 / sigma²",
            "nu": "BetaPrime(alpha=2, beta=1, scale=0.75), which is 1.5 nu / (nu + 0.75)³",
        }
    )

    def _default_priors(self, scales: Scales) -> dict[str, Prior]:
        return dict.fromkeys("abc", Prior("Exponential", lam=1)) | {
            "sigma": Prior("Pareto", alpha=1, m=scales.floor),
            "nu": Prior("BetaPrime", alpha=2, beta=1, scale=0.75),
        }

    def _add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> tuple[Any, ...]:
        import pymc as pm

        a, b, c, sigma, nu = (add_prior(name, family, data) for name, family in families.items())
        curve = {"height": a, "inflection": pm.math.log(b) / c, "rate": c}
        return *(pm.Deterministic(name, value) for name, value in curve.items()), sigma, nu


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
