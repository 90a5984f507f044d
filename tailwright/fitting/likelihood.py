"""The array of log likelihoods that a fit's DIC, WAIC and leave-one-out all come from."""

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from tailwright.diagnostics import quadrature
from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.errors import DataError
from tailwright.fitting.posterior import compile_model, evenly, merge_chains
from tailwright.fitting.river_likelihood import river_likelihood, user_order
from tailwright.models import Custom, Proportion, River
from tailwright.models.custom.graph import input_name
from tailwright.models.priors import suggest
from tailwright.models.proportion.prediction import Predictions
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit
    from tailwright.inference.density import Density

MOST_DRAWS, FEWEST_DRAWS, MOST_CELLS = 4000, 500, 30_000_000
MAX_CELLS = 250_000_000
ESTIMATORS = ("quadrature", "simulation")


def group_factors(fit: "Fit") -> dict[str, int]:
    """The number of groups of each factor that has effects."""
    if isinstance(fit.model, Custom):
        return {
            name: len(fit.case.facts["coords"][name])
            for name, effects in fit.case.facts["effects"].items()
            if effects
        }
    parts = fit.case.facts.get("parts", {}).values()
    return {grouping["name"]: len(grouping["labels"]) for part in parts for grouping in part["groupings"]}


def data_digest(fit: "Fit") -> str:
    """Equal for fits whose likelihoods are densities of the same observations, on the same measure."""
    observed = fit.case.observed
    if isinstance(fit.model, Proportion):
        # Per cent and fractions differ by rounding.
        arrays = [observed["y"][np.argsort(observed["position"])].astype(np.float32)]
    elif isinstance(fit.model, River):
        arrays = [observed[name][observed["fitted"]][user_order(fit.case)] for name in ("result", "censor")]
    elif "fitted_reads" in fit.case.facts:
        arrays = [
            observed[name][: fit.case.facts["fitted_reads"]] for name in ("time", "reading", "saturated")
        ]
    else:
        graph = fit.model.build(fit.case)
        values = [graph.rvs_to_values[rv].eval(mode="FAST_COMPILE").ravel() for rv in graph.observed_RVs]
        flat, is_count = (
            np.concatenate([[], *values]),
            [rv.dtype.startswith("float") for rv in graph.observed_RVs],
        )
        arrays = [flat[_user_order(fit, len(flat))], np.array(is_count)]
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()


def log_likelihood(
    fit: "Fit", kind: str | None, group: str | None, estimator: str, new_effects: int
) -> LogLikelihood:
    from tailwright.fitting.marginal import RowLikelihood
    from tailwright.inference.density import Density

    fit.require_reliable()
    factors = group_factors(fit)
    is_river = isinstance(fit.model, River)
    factor = _factor_to_integrate(factors, None if is_river and kind == "marginal" else kind, group)
    if estimator not in ESTIMATORS or new_effects < 2:
        raise ValueError('estimator must be "quadrature" or "simulation", and new_effects at least 2.')
    density = Density(compile_model(fit.model, fit.case), fit.case.inputs)
    mean = density.unconstrain(fit.complete_draws).mean(axis=1)
    if is_river:
        return river_likelihood(fit, kind, density.constrain(mean[None, None]))
    if not isinstance(fit.model, Proportion):
        return _from_graph(fit, density, mean, factor, estimator)

    order = np.argsort(fit.case.observed["position"])
    draws = _thinned(fit.variables, factors[factor] if factor else len(order))
    centre = merge_chains(density.constrain(mean[None, None]))
    centre |= {
        name: v.mean(axis=0, keepdims=True) for name, v in fit.variables.items() if name.endswith("_effects")
    }
    every, one = (RowLikelihood(Predictions(fit.model, fit.case, values)) for values in (draws, centre))
    if factor is None:
        named = "conditional" if factors else "plain"
        return LogLikelihood(
            every.conditional()[:, order], one.conditional()[0, order], np.arange(len(order)), named
        )

    rng, count = generator_for(fit.seed, ("new effects",)), new_effects if estimator == "simulation" else None
    values, error = every.marginal(factor, every, count, rng)
    at_mean, mean_error = one.marginal(factor, every, count and 100 * count, rng)
    index = next(effects.index for effects in every.effects if effects.factor == factor)[order]
    return _by_group(fit, factor, index, values, at_mean[0], error + mean_error)


def _from_graph(
    fit: "Fit", density: "Density", mean: np.ndarray, factor: str | None, estimator: str
) -> LogLikelihood:
    if density.compiled.model.potentials or not density.compiled.model.observed_RVs:
        raise DataError(
            "The likelihood must be observed variables alone: a Potential cannot be split by row."
        )
    if density.discrete.any():  # a mean of counts is no count
        mean[density.discrete] = np.quantile(
            density.unconstrain(fit.variables)[density.discrete], 0.5, axis=1, method="lower"
        )
    at_mean = density.pointwise(mean[:, None])[0]
    order, points = _user_order(fit, len(at_mean)), density.unconstrain(_thinned(fit.variables, len(at_mean)))
    if factor is None:
        kind = "conditional" if group_factors(fit) else "plain"
        return LogLikelihood(density.pointwise(points)[:, order], at_mean[order], np.arange(len(order)), kind)

    from tailwright.fitting.custom_marginal import GroupIntegrals

    if estimator != "quadrature":
        raise ValueError("A custom model's effects are integrated out by quadrature alone.")
    index, names = fit.case.inputs[input_name(factor)], fit.case.facts["effects"][factor]
    (values, error), (centre, centre_error) = (
        quadrature.integrate(GroupIntegrals(density, names, index, own, points))
        for own in (points, mean[:, None])
    )
    return _by_group(fit, factor, index[order % len(index)], values, centre[0], error + centre_error)


def _user_order(fit: "Fit", count: int) -> np.ndarray:
    """A custom model sorts its rows. Each observed variable's values go back into the user's order."""
    if not isinstance(fit.model, Custom) or count % len(positions := fit.case.observed["position"]):
        return np.arange(count)
    return (np.arange(0, count, len(positions))[:, None] + np.argsort(positions)).ravel()


def _by_group(
    fit: "Fit", factor: str, index: np.ndarray, values: np.ndarray, at_mean: np.ndarray, error: float
) -> LogLikelihood:
    # Number the groups by their first rows, so that fits with the same groups line up.
    groups = index[np.sort(np.unique(index, return_index=True)[1])]
    others = " and ".join(name for name in group_factors(fit) if name != factor)
    note = f"The effects of {factor} are integrated out" + f", given those of {others}" * bool(others) + "."
    return LogLikelihood(
        values[:, groups], at_mean[groups], np.argsort(groups)[index], "marginal", "group", error, note
    )


def _factor_to_integrate(factors: Mapping[str, int], kind: str | None, group: str | None) -> str | None:
    if kind not in (None, "marginal", "conditional"):
        raise ValueError(f'kind must be "marginal" or "conditional", not {kind!r}.')
    if not factors and (kind == "marginal" or group):
        raise DataError("This fit names no group effects, so there are none to integrate out.")
    if group is not None and (group not in factors or kind == "conditional"):
        raise DataError(f"group names the factor of a marginal criterion. {suggest(group, factors)}")
    return (
        None
        if kind == "conditional" or not factors
        else group or max(factors, key=lambda name: factors[name])
    )


def _thinned(draws: Mapping[str, np.ndarray], units: int) -> dict[str, np.ndarray]:
    if units * FEWEST_DRAWS > MAX_CELLS:
        raise DataError(
            f"There are {units:,} observations, and the limit here is {MAX_CELLS // FEWEST_DRAWS:,}."
        )
    return evenly(draws, min(MOST_DRAWS, max(MOST_CELLS // units, FEWEST_DRAWS)))
