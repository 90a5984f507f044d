"""The robust growth model: everything but the mean function."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from tailwright.data.columns import as_frame, find_column, parse_times
from tailwright.data.columns.curves import Curve, read_curves
from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings, TableRows
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.growth import answers, error_process
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.geometry import Sigmoid
from tailwright.models.growth.outline import find_turn
from tailwright.models.growth.scales import Scales, SmoothedCurve, batch_scale, checked, take_logs
from tailwright.models.parts.priors import Replaceable, add_prior, check_priors, prior_inputs

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.models.growth.fit import GrowthBatch, GrowthFit

MANY_READS = 60


@dataclass(frozen=True, repr=False)
class GrowthCurve(Sigmoid, Replaceable, Model[GrowthCase, "GrowthFit", "GrowthBatch"]):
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

    Example:
        tw.fit(tw.Gompertz("hours", "signal"), tw.examples.growth_curves(), seed=1)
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

    title: ClassVar[str]
    equation: ClassVar[str]
    usual_rate: ClassVar[float]  # times the run; it gives every curve about the same prior slope
    own_priors: ClassVar[Mapping[str, Prior]] = MappingProxyType({})  # for the mean function's parameters
    headline = ("height", "lag", "max_slope")
    labels = ("shape",)
    standardised = False
    wraps_user_code = False
    stops_at_turn: ClassVar[bool] = True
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

    def with_priors_of(self, case: GrowthCase) -> Self:
        return replace(self, priors=case.priors)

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
        read = read_curves(
            frame, groups, self.time, self.response, self.saturation, self.noise == "independent"
        )
        curves = [checked(curve) if isinstance(curve, Curve) else curve for curve in read]
        signal, resolution = batch_scale(curves)
        if self.log:
            curves = [take_logs(curve, resolution) if isinstance(curve, Curve) else curve for curve in curves]
            signal, resolution = batch_scale(curves)[0], 0
        labels = frame.index.to_numpy()

        def prepared(curve: SmoothedCurve, raw: Any, given: np.ndarray) -> GrowthCase:
            rows = TableRows.of(len(given), curve.positions, labels[given[curve.positions]])
            case = self._case(curve, rows, signal, resolution)
            return replace(case, measured=np.array([raw.time, raw.reading])) if self.log else case

        return [
            prepared(curve, raw, given) if isinstance(curve, Curve) else curve
            for curve, raw, given in zip(curves, read, groups, strict=True)
        ]

    def _case(
        self, curve: SmoothedCurve, rows: TableRows, batch_signal: float, resolution: float
    ) -> GrowthCase:
        scales = Scales.of(curve, batch_signal, resolution)
        defaults = self._default_priors(scales)
        priors = {name: self.priors.get(name, defaults[name]) for name in self._parameters}
        noise = error_process.rough_noise(curve.reading, curve.saturated, scales.floor)
        turn, stop = find_turn(curve.time, curve.reading, curve.smooth, scales.signal, noise)
        stop = stop if self.stops_at_turn else len(curve.time)
        time, reading, saturated = curve.time[:stop], curve.reading[:stop], curve.saturated[:stop]
        exact_time = time[~saturated]
        inputs = {"time": exact_time, "reading": reading[~saturated], "floor": np.array(scales.floor)}
        if saturated.any():
            inputs |= {"saturated_time": time[saturated], "saturated_limit": reading[saturated]}
        if stop >= MANY_READS and self.baseline and priors["baseline"].family in ("Normal", "StudentT"):
            inputs["landmarks"] = time[[stop // 6, stop // 2, 5 * stop // 6]]
        if self.noise == "correlated":
            sound = np.flatnonzero(~error_process.find_spikes(curve.reading, noise)[:stop][~saturated])
            inputs["mean_gap"] = np.array(scales.gap)
            for prefix in ("", "saturated_") if saturated.any() else ("",):
                linked = error_process.links(inputs[f"{prefix}time"], exact_time, sound, scales.run)
                inputs[f"{prefix}previous"], inputs[f"{prefix}gap"] = linked
        return GrowthCase(
            inputs=inputs | prior_inputs(priors),
            rows=rows,
            time=curve.time,
            reading=curve.reading,
            saturated=curve.saturated,
            smooth=curve.smooth,
            time_unit=curve.time_unit,
            notes=curve.notes,
            priors=priors,
            signal=scales.signal,
            noise=noise,
            floor=scales.floor,
            turn=turn,
            fitted_reads=stop,
        )

    def _limits(self, case: GrowthCase) -> np.ndarray:
        """The level at which each fitted read saturates. Subtracting a control makes it differ between reads."""
        reading, saturated = case.reading[case.fitted], case.saturated[case.fitted]
        if saturated.any():
            return np.where(saturated, reading, reading[saturated].max())
        limit = np.inf if self.saturation is None else self.saturation
        return np.full(len(reading), np.log(limit) if self.log else limit)

    def simulate(self, case: GrowthCase, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """New readings at the fitted times, as (read, draw)."""
        time = case.time[case.fitted]
        curve = answers.CurveDraws(self, case, draws).predict(time)
        fresh = error_process.innovations(draws, curve.shape, rng)
        return error_process.simulate(time, curve, self._limits(case), case.floor, draws, fresh)

    def with_readings(self, case: GrowthCase, readings: np.ndarray) -> GrowthCase:
        """A case with other readings at the same fitted times, and priors on the same batch's scale."""
        places, saturated = np.arange(len(readings)), readings >= self._limits(case)
        if (~saturated).sum() < 3:
            raise DataError("A curve needs 3 readings that are not saturated.")
        curve = SmoothedCurve(case.time[case.fitted], readings, saturated, places, case.time_unit, [])
        return self._case(curve, TableRows(len(places), places, places), case.signal, case.floor)

    def structure(self, case: GrowthCase) -> Hashable:
        families = tuple((name, prior.family) for name, prior in case.priors.items())
        return self.kind, families, "saturated_time" in case.inputs, "landmarks" in case.inputs

    def build(self, case: GrowthCase) -> pm.Model:
        import pymc as pm
        import pytensor.tensor as pt

        families = {name: prior.family for name, prior in case.priors.items()}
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

            def parameters(prefix: str, mean: Any) -> dict[str, Any]:
                if tau is None:
                    return {**tails, "mu": mean, "sigma": sigma}
                error = (data["reading"] - expected)[data[f"{prefix}previous"]]
                shift, scale = error_process.one_step_ahead(error, data[f"{prefix}gap"], sigma, tau, pt)
                return {**tails, "mu": mean + shift, "sigma": scale}

            reading = pm.StudentT if tails else pm.Normal
            reading("readings", **parameters("", expected), observed=data["reading"])
            if "saturated_time" in data:
                limit = data["saturated_limit"]
                uncensored = reading.dist(**parameters("saturated_", curve(data["saturated_time"])))
                pm.Censored("saturated_readings", uncensored, lower=None, upper=limit, observed=limit)
        return model

    def _add_parameters(self, families: Mapping[str, str], data: Mapping[str, Any]) -> tuple[Any, ...]:
        import pymc as pm

        curve = [add_prior(name, families[name], data) for name in ("height", "inflection", "rate")]
        sigma = data["floor"] + add_prior("sigma", families["sigma"], data, variable="noise_above_floor")
        if "nu" in families:
            # Below 2, the posterior splits into narrow modes that each ignore a different run of readings.
            pm.Deterministic("nu", 2 + add_prior("nu", families["nu"], data, variable="nu_above_2"))
        return *curve, sigma

    def quantities(self, case: GrowthCase, draws: Draws) -> dict[str, np.ndarray]:
        return answers.CurveDraws(self, case, draws).quantities()

    def interpret(self, case: GrowthCase, quantities: Draws) -> Findings:
        return answers.interpret(self, case, quantities)

    def units(self, case: GrowthCase) -> dict[str, str]:
        return answers.units(case.time_unit or self.time, self.fitted_response)

    def predict(
        self, case: GrowthCase, draws: Draws, new: Any, rng: np.random.Generator | None
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        time = np.unique(case.time) if new is None else self._new_times(new)
        blocks = answers.CurveDraws(self, case, draws).blocks(time, rng)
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
        lines = [f"{self.fitted_response} = {mean} + error", errors]
        for name in self._parameters:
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
