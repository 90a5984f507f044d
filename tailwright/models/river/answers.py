"""The river model's draws as a reduction, levels and a finding, in the user's units."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.river.system import sample_nu
from tailwright.models.river.weights import SCORES, weight_grid

if TYPE_CHECKING:
    from tailwright.models.river.model import River

SIDES = ("inflow", "outflow")
REDUCTIONS = ("reduction", "load_reduction", "log_removal")
MOSTLY_CENSORED = 0.8


def named(quantity: str, *labels: str) -> str:
    inside = ", ".join(filter(None, labels))
    return f"{quantity}[{inside}]" if inside else quantity


def limit_of(case: Case, channel: int) -> float:
    """For a wholly censored side: a limit that at least half of its results lie beyond."""
    limits = np.sort(case.observed["result"][case.observed["channel"] == channel])
    return float(limits[len(limits) // 2 if case.facts["beyond"][channel] < 0 else (len(limits) - 1) // 2])


def _furthest_median(model: River, case: Case, draws: Draws, channel: int) -> np.ndarray:
    """A wholly censored side's median lies beyond its limit, unless all of a few samples fell there by chance."""
    samples = len(np.unique(case.observed["time"][case.observed["channel"] == channel]))
    count = len(draws["alpha"])
    # The chance of that is Φ(−z) ** samples for a median z SDs short of the limit. Fixed draws of it give z's.
    chances = np.random.default_rng(channel).permutation(np.arange(0.5, count)) / count
    short = np.maximum(-special.ndtri(chances ** (1 / samples)), 0)
    spread = np.sqrt(outflow_variance(case, draws, channel // 2) + draws["sigma"][:, channel] ** 2)
    return model.to_scale(limit_of(case, channel)) - case.facts["beyond"][channel] * short * spread


def quantities(model: River, case: Case, draws: Draws) -> dict[str, np.ndarray]:
    """The reduction comes first. Where a side is wholly censored its limit stands in, which gives a bound."""
    series = case.facts["series"]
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
    model: River, case: Case, draws: Draws, k: int
) -> Iterator[tuple[tuple[str, ...], np.ndarray]]:
    facts, alpha = case.facts, draws["alpha"][:, k]
    means = [draws["inflow_mean"][:, k], draws["inflow_mean"][:, k] + alpha]
    if "phi" in draws:  # the published level has no mean to estimate
        sample_mean = np.mean(model.to_scale(case.observed["result"][case.observed["channel"] == 0]))
        means = [mean + sample_mean for mean in means]
    for side in (0, 1):
        if facts["beyond"][2 * k + side]:
            means[side] = _furthest_median(model, case, draws, 2 * k + side)

    def remaining(shift: np.ndarray | float = 0.0) -> np.ndarray:
        return np.exp(means[1] + shift - means[0]) if model.log else (means[1] + shift) / means[0]

    yield ("reduction",), 100 * (1 - remaining())
    for setting, values in facts["design"]["settings"].items():
        yield ("reduction", setting), 100 * (1 - remaining(draws["effect"][:, k] @ values[k]))
    if facts["flows"]:
        # Fixed draws keep this a function of the posterior alone.
        centre, error = facts["flows"][k]
        ratio = np.random.default_rng(k).lognormal(centre, error, len(alpha))
        yield ("load_reduction",), 100 * (1 - remaining() * ratio)
    if model.log:
        yield ("log_removal",), (means[0] - means[1]) / np.log(10)
    if "phi" not in draws:
        yield from (
            ((f"{side}_level",), model.from_scale(mean)) for side, mean in zip(SIDES, means, strict=True)
        )
        if model.discharge_limit:
            yield (
                ("exceedance",),
                100
                * exceedance(
                    draws,
                    k,
                    model.to_scale(model.discharge_limit) - means[1],
                    outflow_variance(case, draws, k),
                ),
            )
    yield ("alpha",), alpha
    for number, (name, scale) in enumerate(
        zip(facts["design"]["names"], facts["design"]["scales"], strict=True)
    ):
        yield ("effect", name), draws["effect"][:, k, number] / scale
    for name in ("slope", "step_sd" if "phi" in draws else "level_sd", "removal_sd"):
        if name in draws:
            yield (name,), draws[name][:, k]
    for name in ("sample_sd", "sigma"):
        if name in draws:
            yield from (((f"{name}_{side}",), draws[name][:, 2 * k + i]) for i, side in enumerate(SIDES))


def outflow_variance(case: Case, draws: Draws, k: int) -> np.ndarray:
    """Of the outflow on any occasion. The covariates' part is taken as normal."""
    variance = (draws["level_sd"][:, k] * (draws["slope"][:, k] if "slope" in draws else 1)) ** 2
    if "removal_sd" in draws:
        variance = variance + draws["removal_sd"][:, k] ** 2
    if "effect" in draws:
        design, effects = (
            case.observed["design"][case.observed["channel"] == 2 * k + 1],
            draws["effect"][:, k],
        )
        variance = variance + (effects @ (design.T @ design / len(design)) * effects).sum(axis=1)
    return variance


def exceedance(draws: Draws, k: int, distance: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Each draw's chance that a normal signal, a sample's effect and an error add up to over `distance`."""
    weights, masses = weight_grid(draws["nu"][:, 1] if "nu" in draws else None)
    variances, chance = (
        variance[:, None] + draws["sigma"][:, 2 * k + 1, None] ** 2 / weights,
        np.zeros(len(distance)),
    )
    shared = draws["sample_sd"][:, 2 * k + 1] ** 2 if "sample_sd" in draws else np.zeros(1)
    for weight, mass in zip(
        *(grid.T for grid in weight_grid(sample_nu(draws), scores=SCORES[23::2])), strict=True
    ):
        chance += mass * (
            masses * special.ndtr(-distance[:, None] / np.sqrt(variances + (shared / weight)[:, None]))
        ).sum(axis=1)
    return chance


def _names(case: Case, k: int, quantity: str, among: Draws | list[str]) -> list[str]:
    """A series' quantity, with any variants for covariates."""
    plain = named(quantity, case.facts["series"][k])
    prefix = f"{plain[:-1]}, " if case.facts["series"][k] else f"{quantity}["
    return [name for name in among if name == plain or name.startswith(prefix)]


def interpret(model: River, case: Case, quantities: Draws) -> Findings:
    findings = Findings(notes=list(case.facts["notes"]))
    words = [_interpret_series(case, quantities, k, findings) for k in range(len(case.facts["series"]))]
    findings.labels["finding"] = words[0] if len(set(words)) == 1 else "mixed"
    for side, name in enumerate(SIDES):
        if all(case.facts["beyond"][side::2]):
            shared = ("level_tau", "phi") * all(case.facts["beyond"]) + (
                "removal_tau",
                f"nu_{name}",
            )
            findings.undetermined.update({q: f"every {name} is censored" for q in shared if q in quantities})
    if not model.log and np.quantile(quantities.get("inflow_level", [1.0]), 0.005) <= 0:
        for name in (name for quantity in REDUCTIONS for name in _names(case, 0, quantity, quantities)):
            findings.undetermined[name] = "the inflow may be zero, so use alpha, the difference"
            findings.bounds.pop(name, None)
        findings.labels["finding"] = "no answer"
    if "phi" in quantities:
        for name in ("step_sd", "sigma_inflow", "sigma_outflow"):
            if np.quantile(quantities[name], 0.1) < 3 * case.inputs["floor"]:
                findings.undetermined[name] = "it piles up on its floor"
                findings.notes.append(
                    f"The posterior of {name} piles up on its floor: the published prior leaves it improper, and "
                    "the interval may depend on the floor. tw.River(...) has proper priors."
                )
    return findings


def _interpret_series(case: Case, quantities: Draws, k: int, findings: Findings) -> str:
    label, beyond = case.facts["series"][k], case.facts["beyond"][2 * k : 2 * k + 2]
    for side, name in enumerate(SIDES):
        censored = case.observed["censor"][case.observed["channel"] == 2 * k + side] != 0
        if censored.mean() >= MOSTLY_CENSORED and not beyond[side]:
            findings.notes.append(
                f"{censored.sum():,} of {len(censored):,} {name}s{f' of {label}' * bool(label)} are censored, so "
                "their level leans on the shape that the model gives to the part that was not seen."
            )
    if not any(beyond):
        return finding(quantities[named("reduction", label)])

    def withhold(names: tuple[str, ...], reason: str, end: str | None = None) -> None:
        for name in (name for quantity in names for name in _names(case, k, quantity, quantities)):
            findings.undetermined[name] = reason
            if end and name == named(name.partition("[")[0], label):
                findings.bounds[name] = end

    reasons = [
        f"every {name} is {'a non-detect' if way < 0 else 'above its range'}" if way else ""
        for name, way in zip(SIDES, beyond, strict=True)
    ]
    reason, way = " and ".join(filter(None, reasons)), beyond[0] - beyond[1]
    withhold(REDUCTIONS, reason, None if not way else "lower" if way > 0 else "upper")
    withhold(
        ("alpha", "effect", "slope", "removal_sd", "level_sd", "step_sd") + ("exceedance",) * bool(beyond[1]),
        reason,
    )
    for name, own, why in zip(SIDES, beyond, reasons, strict=True):
        if own:
            withhold((f"{name}_level",), why, "upper" if own < 0 else "lower")
            withhold((f"sigma_{name}", f"sample_sd_{name}"), why)
    if not way:
        return "no answer"
    word = finding(quantities[named("reduction", label)])
    return word if word == ("reduction" if way > 0 else "increase") else "unclear"


def finding(reduction: np.ndarray) -> str:
    lower, upper = np.quantile(reduction, [0.025, 0.975])
    return "reduction" if lower > 0 else "increase" if upper < 0 else "unclear"


def units(model: River, case: Case) -> dict[str, str]:
    time = case.facts["time_unit"] or str(model.time)
    result = {"level_tau": time, "removal_tau": time, "pooled_reduction": "%"}
    for label, unit in zip(case.facts["series"], case.facts["units"], strict=True):
        result |= {named(name, label): "%" for name in ("reduction", "load_reduction", "exceedance")}
        result |= {named("reduction", label, setting): "%" for setting in case.facts["design"]["settings"]}
        result |= {named(f"{side}_level", label): unit for side in SIDES if unit}
        result[named("log_removal", label)] = "log₁₀"
    return result
