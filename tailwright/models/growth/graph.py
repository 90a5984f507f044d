"""A growth curve's PyMC graph, and the data that it reads."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.growth import error_process
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.warp import warped
from tailwright.models.parts.priors import add_prior, prior_inputs

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.models.growth.curve import GrowthCurve
    from tailwright.models.growth.departure import FilterInputs

MANY_READS = 60
NEVER = 1e6  # runs: a gap over which no error persists
LENGTH_SCALE = 0.2  # of the departure, in warped time. The readings cannot tell it apart from the size
# The prefix of the data and of the observed variable for each kind of reading, by its `censor`.
PREFIXES = {0: "", 1: "saturated_", -1: "nondetect_"}


def fitted_censor(case: GrowthCase) -> np.ndarray:
    """A curve that was never detected is fitted at its limit, since nothing else would place it."""
    censor = case.censor[case.fitted]
    return censor if (censor == 0).any() else np.zeros_like(censor)


def inputs_of(model: GrowthCurve, case: GrowthCase) -> dict[str, np.ndarray]:
    time, reading, censor = case.time, case.reading, fitted_censor(case)
    exact, run = censor == 0, time[-1] - time[0]
    replicated = error_process.is_replicated(time)
    sound = np.flatnonzero(~(error_process.find_spikes(reading, case.noise) | replicated)[exact])
    inputs = {"floor": np.array(case.floor)} | prior_inputs(case.priors)
    if (
        len(time) >= MANY_READS
        and model.baseline
        and case.priors["baseline"].family in ("Normal", "StudentT")
    ):
        inputs["landmarks"] = time[[len(time) // 6, len(time) // 2, 5 * len(time) // 6]]
    if "tau" in case.priors:
        inputs["mean_gap"] = np.array(run / (len(np.unique(time)) - 1))
    if model.flexible:
        inputs |= {f"every_{name}": values for name, values in reads_of(case).items()}
    for kind, prefix in PREFIXES.items():
        if not (own := censor == kind).any():
            continue
        inputs[f"{prefix}limit" if kind else "reading"] = reading[own]
        if model.flexible:
            if not exact.all():
                inputs[f"{prefix}places"] = np.flatnonzero(own)
            continue
        inputs[f"{prefix}time"] = time[own]
        if case.levels is not None:
            inputs[f"{prefix}level"] = case.levels[own]
        if "tau" in case.priors:
            previous, gap = error_process.links(time[own], time[exact], sound, run)
            inputs[f"{prefix}previous"], inputs[f"{prefix}gap"] = (
                previous,
                np.where(replicated[own], NEVER * run, gap),
            )
    return inputs


def reads_of(case: GrowthCase, extra: Sequence[float] | np.ndarray = ()) -> dict[str, np.ndarray]:
    """What the departure's filter needs of each read, and of any `extra` times at which nothing was read."""
    from tailwright.models.growth.departure import TRUSTED, UNREAD

    assert case.warp is not None
    replicated, places = error_process.is_replicated(case.time), np.searchsorted(case.time, extra)
    is_fresh = replicated | np.append(True, replicated[:-1])
    gap = np.where(is_fresh, NEVER * np.ptp(case.time), np.diff(case.time, prepend=0))
    time = np.insert(case.time, places, extra)
    censor = fitted_censor(case)
    if len(np.unique(case.time)) >= MANY_READS:
        # Weights that depended on the unknowns would make a dense curve's density jagged, so the readings decide them.
        is_wild = error_process.clearly_wild(case.reading, case.noise)
        censor = np.where(censor, censor, np.where(is_wild, UNREAD, TRUSTED))
    # Reads are mostly evenly spaced, so the noise's correlation is worked out once for each length of gap.
    shares = (np.insert(gap, places, 0) / np.ptp(case.time)).astype(np.float32)
    shares, gap_index = np.unique(shares, return_inverse=True)
    return {
        "time": time,
        "reading": np.insert(case.reading, places, 0),
        "censor": np.insert(censor, places, UNREAD),
        "level": case.levels_at(time)[:, 0],
        "step": np.diff(warped(case.warp, time), prepend=0) * np.sqrt(5) / LENGTH_SCALE,
        "gaps": shares.astype(float) * np.ptp(case.time),
        "gap_index": gap_index,
    }


def departure_series(
    model: GrowthCurve, reads: Mapping[str, Any], floor: Any, draws: Draws, library: ModuleType = np
) -> tuple[Any, FilterInputs]:
    """The sigmoid at these reads, and the filter's arguments. `library` is NumPy or pytensor.tensor."""
    from tailwright.models.growth.departure import NORMAL_NU, FilterInputs

    time = reads["time"]
    sigmoid = model.sigmoid(time, draws, library)
    correlations = library.exp(reads["gaps"] * (-1 / draws["tau"])) if "tau" in draws else 0 * reads["gaps"]
    noise = error_process.noise_by_read(reads["level"], floor, draws, library)
    if "level_share" not in draws:
        noise = noise * library.ones_like(time)
    nu = draws.get("nu", NORMAL_NU + 0 * draws["sigma"])
    by_read = reads["reading"] - sigmoid, correlations[reads["gap_index"]], noise
    return sigmoid, FilterInputs(
        *by_read, draws["departure"], nu, reads["step"], reads["censor"], not model.baseline
    )


def build(model: GrowthCurve, case: GrowthCase) -> pm.Model:
    import pymc as pm

    # Transforms keep every parameter in range, so bounds checks would only cost time.
    with pm.Model(check_bounds=False) as graph:
        data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
        unknowns = _add_unknowns(model, case, data)
        predict = (_flexible if model.flexible else _strict)(model, data, unknowns)
        family, tails = (pm.StudentT, {"nu": unknowns["nu"]}) if "nu" in unknowns else (pm.Normal, {})
        family("readings", **tails, **predict(""), observed=data["reading"])
        for prefix, side in (("saturated_", "upper"), ("nondetect_", "lower")):
            if (limit := data.get(f"{prefix}limit")) is not None:
                limits = {"lower": None, "upper": None, side: limit}
                pm.Censored(
                    f"{prefix}readings", family.dist(**tails, **predict(prefix)), **limits, observed=limit
                )
    return graph


def _add_unknowns(model: GrowthCurve, case: GrowthCase, data: Mapping[str, Any]) -> dict[str, Any]:
    import pymc as pm
    import pytensor.tensor as pt

    families = {name: prior.family for name, prior in case.priors.items()}
    unknowns = model.add_parameters(families, data)
    unknowns |= {name: add_prior(name, families[name], data) for name in model.own_priors}
    if "landmarks" in data:
        # Many reads fix the mean level far better than the baseline, which then lies on a thin curved ridge.
        z = unknowns["rate"] * (data["landmarks"] - unknowns["inflection"])
        grown = unknowns["height"] * model.progress(z, unknowns, pt).mean()
        moved = {**data, "baseline_prior_mu": data["baseline_prior_mu"] + grown}
        level = add_prior("baseline", families["baseline"], moved, variable="mean_level")
        unknowns["baseline"] = pm.Deterministic("baseline", level - grown)
    for name in ("baseline", "tau", "level_share", "departure"):
        if name in families and name not in unknowns:
            unknowns[name] = add_prior(name, families[name], data)
    if "tau" in unknowns:
        # The data fix one step's fresh noise whatever tau is, so that is what the prior is on.
        unknowns["sigma"] /= pt.sqrt(-pt.expm1(-2 * data["mean_gap"] / unknowns["tau"]))
    if "sigma" not in pm.modelcontext(None).named_vars:
        pm.Deterministic("sigma", unknowns["sigma"])
    return unknowns


def _strict(model: GrowthCurve, data: Mapping[str, Any], unknowns: Draws) -> Callable[[str], dict[str, Any]]:
    """A function from the prefix of a kind of reading to their locations and scales, given the earlier readings."""
    import pytensor.tensor as pt

    def noise(prefix: str) -> Any:
        return error_process.noise_by_read(data.get(f"{prefix}level"), data["floor"], unknowns, pt)

    def predict(prefix: str) -> dict[str, Any]:
        mean, scale = model.sigmoid(data[f"{prefix}time"], unknowns, pt), noise(prefix)
        if "tau" not in unknowns:
            return {"mu": mean, "sigma": scale}
        previous = data[f"{prefix}previous"]
        error = (data["reading"] - model.sigmoid(data["time"], unknowns, pt))[previous]
        if "level" in data:
            error *= scale / noise("")[previous]
        shift, scale = error_process.one_step_ahead(error, data[f"{prefix}gap"], scale, unknowns["tau"], pt)
        return {"mu": mean + shift, "sigma": scale}

    return predict


def _flexible(
    model: GrowthCurve, data: Mapping[str, Any], unknowns: Draws
) -> Callable[[str], dict[str, Any]]:
    """The same, with the departure integrated out."""
    import pytensor.tensor as pt

    from tailwright.models.growth.departure_op import filtered

    reads = {name.removeprefix("every_"): own for name, own in data.items() if name.startswith("every_")}
    sigmoid, series = departure_series(model, reads, data["floor"], unknowns, pt)
    shift, scale = filtered(series)

    def predict(prefix: str) -> dict[str, Any]:
        places = data.get(f"{prefix}places", slice(None))
        return {"mu": (sigmoid + shift)[places], "sigma": scale[places]}

    return predict
