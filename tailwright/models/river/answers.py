"""The river model's draws as a reduction, levels and a finding, in the user's units."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from tailwright.fitting.case import Draws, Findings
from tailwright.models.river.case import FLOOR, SIDES, RiverCase
from tailwright.models.river.covariates import Setting, SettingGroup
from tailwright.models.river.noise import exceedance

if TYPE_CHECKING:
    from tailwright.models.river.model import River

REDUCTIONS = ("reduction", "load_reduction", "log_removal")
CHANGES = ("outflow_change", "outflow_trend")
MOSTLY_CENSORED = 0.8


def named(quantity: str, *labels: str) -> str:
    inside = ", ".join(filter(None, labels))
    return f"{quantity}[{inside}]" if inside else quantity


def _furthest_median(model: River, case: RiverCase, draws: Draws, channel: int) -> np.ndarray:
    """A fully censored side's median lies beyond its limit, unless all of a few samples fell there by chance."""
    own, way = case.channel == channel, case.fully_censored[channel]
    # At least half of the results lie beyond this limit.
    limit = np.quantile(case.result[own], 0.5, method="higher" if way < 0 else "lower")
    samples = len(np.unique(case.time[own]))
    count = len(draws["alpha"])
    # The chance of that is Φ(−z) ** samples for a median z SDs short of the limit. Fixed draws of it give z's.
    chances = np.random.default_rng(channel).permutation(np.arange(0.5, count)) / count
    short = np.maximum(-special.ndtri(chances ** (1 / samples)), 0)
    spread = np.sqrt(outflow_variance(case, draws, channel // 2) + draws["sigma"][:, channel] ** 2)
    return model.to_scale(limit) - way * short * spread


def quantities(model: River, case: RiverCase, draws: Draws) -> dict[str, np.ndarray]:
    """The reduction comes first. Where a side is fully censored its limit stands in, which gives a bound."""
    series = case.series
    each = [dict(_of_series(model, case, draws, k)) for k in range(len(series))]
    result = {
        named(key[0], name, *key[1:]): own[key]
        for key in each[0]
        for name, own in zip(series, each, strict=True)
    }
    if model.series:
        result["pooled_reduction"] = -100 * np.expm1(draws["pool_alpha"])
        for i, j in zip(*np.triu_indices(len(series), 1), strict=True):
            result[named("correlation", series[i], series[j])] = draws["correlation"][:, i, j]
    result |= {name: draws[name] for name in ("pool_sd", "level_tau", "removal_tau", "phi") if name in draws}
    return result | {f"nu_{side}": draws["nu"][:, i] for i, side in enumerate(SIDES) if "nu" in draws}


def _of_series(
    model: River, case: RiverCase, draws: Draws, k: int
) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    covariates, alpha = case.covariates, draws["alpha"][:, k]
    means = [draws["inflow_mean"][:, k], draws["inflow_mean"][:, k] + alpha]
    if case.is_classic:  # the published level has no mean to estimate
        sample_mean = np.mean(model.to_scale(case.result[case.channel == 0]))
        means = [mean + sample_mean for mean in means]
    for side in (0, 1):
        if case.fully_censored[2 * k + side]:
            means[side] = _furthest_median(model, case, draws, 2 * k + side)

    def remaining(shift: np.ndarray | float = 0.0) -> np.ndarray:
        return np.exp(means[1] + shift - means[0]) if model.log else (means[1] + shift) / means[0]

    yield ("reduction",), 100 * (1 - remaining())
    for setting, values in covariates.settings.items():
        yield ("reduction", setting), 100 * (1 - remaining(draws["effect"][:, k] @ values[k]))
    for comparison in covariates.comparisons:
        yield from _of_comparison(model, case, draws, k, comparison, means[1])
    if case.flows:
        # Fixed draws keep this a function of the posterior alone.
        centre, error = case.flows[k]
        ratio = np.random.default_rng(k).lognormal(centre, error, len(alpha))
        yield ("load_reduction",), 100 * (1 - remaining() * ratio)
    if model.log:
        yield ("log_removal",), (means[0] - means[1]) / np.log(10)
    if not case.is_classic:
        for name, mean in zip(SIDES, means, strict=True):
            yield (f"{name}_level",), model.from_scale(mean)
        if model.discharge_limit:
            distance = model.to_scale(model.discharge_limit) - means[1]
            yield ("exceedance",), 100 * exceedance(draws, k, distance, outflow_variance(case, draws, k))
    yield ("alpha",), alpha
    for number, name in enumerate(covariates.names):
        yield ("effect", name), draws["effect"][:, k, number] / covariates.scales[number]
    for name in ("slope", "step_sd" if case.is_classic else "level_sd", "removal_sd"):
        if name in draws:
            yield (name,), draws[name][:, k]
    for name in ("sample_sd", "sigma"):
        if name in draws:
            yield from (((f"{name}_{side}",), draws[name][:, 2 * k + i]) for i, side in enumerate(SIDES))


def _of_comparison(
    model: River, case: RiverCase, draws: Draws, k: int, comparison: SettingGroup, outflow: np.ndarray
) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    """`outflow` is the mean on the model's scale. Changes are in per cent or, with no logarithms, in its units."""
    effects, settings = draws["effect"][:, k], comparison.settings
    means = [outflow + effects @ case.covariates.settings[setting.name][k] for setting in settings]

    def change(difference: np.ndarray) -> np.ndarray:
        return 100 * np.expm1(difference) if model.log else difference

    for setting, mean in zip(settings[1:], means[1:], strict=True):
        yield ("outflow_change", setting.name), change(mean - means[0])
    if comparison.years:
        yield ("outflow_trend", comparison.column), change((means[1] - means[0]) / comparison.years)
    for setting, mean in zip(settings, means, strict=True):
        yield ("outflow_level", setting.name), model.from_scale(mean)
    for setting, mean in zip(settings, means, strict=True):
        if model.discharge_limit:
            distance = model.to_scale(model.discharge_limit) - mean
            variance = outflow_variance(case, draws, k, setting)
            yield ("exceedance", setting.name), 100 * exceedance(draws, k, distance, variance)


def outflow_variance(case: RiverCase, draws: Draws, k: int, setting: Setting | None = None) -> np.ndarray:
    """Of the outflow on any occasion, or on any at one setting. The covariates' part is taken as normal."""
    variance = (draws["level_sd"][:, k] * (draws["slope"][:, k] if "slope" in draws else 1)) ** 2
    if "removal_sd" in draws:
        variance = variance + draws["removal_sd"][:, k] ** 2
    if "effect" in draws:
        design, effects = case.design[case.channel == 2 * k + 1], draws["effect"][:, k]
        covariance = setting.covariance[k] if setting else design.T @ design / len(design)
        variance = variance + (effects @ covariance * effects).sum(axis=1)
    return variance


def _variants(quantities: Draws, label: str, *wanted: str) -> list[str]:
    """The names of a series' quantities, with any variants for covariates."""
    plain = [named(quantity, label) for quantity in wanted]
    prefixes = tuple(f"{name[:-1]}, " if label else f"{name}[" for name in plain)
    return [name for name in quantities if name in plain or name.startswith(prefixes)]


def interpret(model: River, case: RiverCase, draws: Draws, quantities: Draws) -> Findings:
    findings = Findings(notes=list(case.notes))
    words = [_interpret_series(case, quantities, k, findings) for k in range(len(case.series))]
    findings.labels["finding"] = words[0] if len(set(words)) == 1 else "mixed"
    for side, name in enumerate(SIDES):
        if case.fully_censored[side::2].all():
            of_both = ("level_tau", "phi") if case.fully_censored.all() else ()
            shared = *of_both, "removal_tau", f"nu_{name}"
            findings.undetermined.update({q: f"every {name} is censored" for q in shared if q in quantities})
    if not model.log and np.quantile(quantities.get("inflow_level", [1.0]), 0.005) <= 0:
        for name in _variants(quantities, "", *REDUCTIONS):
            findings.undetermined[name] = "the inflow may be zero, so use alpha, the difference"
            findings.bounds.pop(name, None)
        findings.labels["finding"] = "no answer"
    if case.is_classic:
        for name in ("step_sd", "sigma_inflow", "sigma_outflow"):
            if np.quantile(quantities[name], 0.1) < 3 * (FLOOR * case.scale):
                findings.undetermined[name] = "it piles up on its floor"
                findings.notes.append(
                    f"The posterior of {name} piles up on its floor: the published prior leaves it improper, and "
                    "the interval may depend on the floor. tw.River(...) has proper priors."
                )
    return findings


def _interpret_series(case: RiverCase, quantities: Draws, k: int, findings: Findings) -> str:
    label, ways = case.series[k], case.fully_censored[2 * k : 2 * k + 2]
    whose = f" of {label}" if label else ""
    for side, name in enumerate(SIDES):
        censored = case.censor[case.channel == 2 * k + side] != 0
        if censored.mean() >= MOSTLY_CENSORED and not ways[side]:
            findings.notes.append(
                f"{censored.sum():,} of {len(censored):,} {name}s{whose} are censored, so "
                "their level leans on the shape that the model gives to the part that was not seen."
            )
    word = finding(quantities[named("reduction", label)])
    if not ways.any():
        return _bound_censored_levels(case, quantities, k, findings, word)

    def withhold(names: tuple[str, ...], reason: str, end: str | None = None) -> None:
        for name in _variants(quantities, label, *names):
            findings.undetermined[name] = reason
            if end and name == named(name.partition("[")[0], label):
                findings.bounds[name] = end

    reasons = [
        f"every {name} is {'a non-detect' if way < 0 else 'above its range'}" if way else ""
        for name, way in zip(SIDES, ways, strict=True)
    ]
    reason, way = " and ".join(filter(None, reasons)), ways[0] - ways[1]
    withhold(REDUCTIONS, reason, None if not way else "lower" if way > 0 else "upper")
    withhold(("alpha", "effect", "slope", "removal_sd", "level_sd", "step_sd", *CHANGES), reason)
    if ways[1]:
        withhold(("exceedance",), reason)
    for name, own, why in zip(SIDES, ways, reasons, strict=True):
        if own:
            withhold((f"{name}_level",), why, "upper" if own < 0 else "lower")
            withhold((f"sigma_{name}", f"sample_sd_{name}"), why)
    if not way:
        return "no answer"
    return word if word == ("reduction" if way > 0 else "increase") else "unclear"


def _bound_censored_levels(case: RiverCase, quantities: Draws, k: int, findings: Findings, word: str) -> str:
    """Where every outflow at a level is censored, only the prior says how far beyond its limits that level lies."""
    label = case.series[k]

    def bound(quantity: str, setting: str, way: int, reason: str) -> None:
        """The quantity may lie any distance below (`way` is −1) or above its draws."""
        name, end = named(quantity, label, setting), "upper" if way < 0 else "lower"
        if name in findings.undetermined and findings.bounds.get(name) != end:
            findings.bounds.pop(name, None)
        elif name in quantities:
            findings.undetermined[name], findings.bounds[name] = reason, end

    for comparison in case.covariates.comparisons:
        first, *later = comparison.settings
        # The averages over the samples include this level, and so do the other covariates' settings.
        others = [own.name for c in case.covariates.comparisons if c is not comparison for own in c.settings]
        for setting in (own for own in comparison.settings if own.fully_censored[k]):
            way = setting.fully_censored[k]
            reason = (
                f"every outflow with {setting.name} is {'a non-detect' if way < 0 else 'above its range'}"
            )
            for where in ("", setting.name, *others):
                for quantity in REDUCTIONS:
                    bound(quantity, where, -way, reason)
                for quantity in ("outflow_level", "exceedance", "alpha"):
                    bound(quantity, where, way, reason)
            for changed in later if setting is first else [setting]:
                bound("outflow_change", changed.name, -way if setting is first else way, reason)
            for name in _variants(quantities, label, "effect"):
                if comparison.column in name.removeprefix("effect"):
                    findings.undetermined[name] = reason
    if (name := named("reduction", label)) not in findings.undetermined:
        return word
    shown = {"lower": "reduction", "upper": "increase"}.get(findings.bounds.get(name, ""))
    return word if word == shown else "unclear"


def finding(reduction: np.ndarray) -> str:
    lower, upper = np.quantile(reduction, [0.025, 0.975])
    return "reduction" if lower > 0 else "increase" if upper < 0 else "unclear"


def units(model: River, case: RiverCase) -> dict[str, str]:
    time = case.time_unit or str(model.time)
    result = {"level_tau": time, "removal_tau": time, "pooled_reduction": "%"}
    for label, unit in zip(case.series, case.units, strict=True):
        result |= {named(name, label): "%" for name in ("reduction", "load_reduction", "exceedance")}
        result |= {named("reduction", label, setting): "%" for setting in case.covariates.settings}
        result |= {named(f"{side}_level", label): unit for side in SIDES if unit}
        result[named("log_removal", label)] = "log₁₀"
        change = "%" if model.log else unit
        for comparison in case.covariates.comparisons:
            result[named("outflow_trend", label, comparison.column)] = f"{change} a year".lstrip()
            for setting in comparison.settings:
                own = {"outflow_change": change, "outflow_level": unit, "exceedance": "%"}
                result |= {named(name, label, setting.name): own[name] for name in own if own[name]}
    return result
