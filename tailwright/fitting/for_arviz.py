"""`Fit.to_arviz`: the user's quantities, with every group that ArviZ's checks and plots read."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.errors import DataError, Option
from tailwright.fitting.case import Case, Draws
from tailwright.fitting.log_prior import log_priors_by_name
from tailwright.fitting.posterior import evenly, merge_chains
from tailwright.fitting.replicates import Replicates, replicates_of
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.fitting.trace import as_tree, safe_name

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

FEWEST_DRAWS = 200
SAMPLE = ("chain", "draw")

type Axes = dict[str, Any]  # the labels along each dimension, in order


def to_arviz(
    fit: Fit,
    *,
    log_likelihood: bool,
    log_prior: bool,
    posterior_predictive: bool,
    kind: str | None,
    group: str | None,
    gigabytes: float,
) -> xr.DataTree:
    fit.require_reliable()
    observed: dict[str, Replicates] = {}
    with _if_possible("observed_data"):
        observed = replicates_of(source_of(fit), 0, False)
    if arrays := log_likelihood + posterior_predictive:
        cells = arrays * sum(len(own.rows) for own in observed.values())
        fit = _thinned(fit, _draws_within(gigabytes, cells))
    groups, attributes = {}, {}
    if log_likelihood and observed:
        if kind is None and group is None:
            with _if_possible("log_likelihood"):
                likelihood = fit.log_likelihood(fit.kind_for("loo", None))
                fit, groups["log_likelihood"] = _with_likelihood(fit, likelihood, observed)
        else:
            likelihood = fit.log_likelihood(fit.kind_for("loo", kind), group=group)
            fit, groups["log_likelihood"] = _with_likelihood(fit, likelihood, observed)
    if log_prior:
        with _if_possible("log_prior"):
            groups["log_prior"] = {name: _by_draw(fit, own) for name, own in log_priors_by_name(fit).items()}
    axes = {name: _axes(fit.case, name, observed) for name in observed}
    groups["observed_data"] = {name: _labelled(own.observed, axes[name]) for name, own in observed.items()}
    groups["constant_data"] = {
        f"{name}_censoring": _labelled(own.censoring, axes[name])
        for name, own in observed.items()
        if own.censoring.any()
    }
    if posterior_predictive and observed:
        with _if_possible("posterior_predictive"):
            simulated = replicates_of(source_of(fit), prod(_layout(fit)), False)
            groups["posterior_predictive"] = {
                name: _by_draw(fit, own.simulated.T, axes[name]) for name, own in simulated.items()
            }
    groups["sample_stats"] = {
        name: _by_draw(fit, own) for name, own in merge_chains(fit.posterior.sample_stats).items()
    }
    if fit.undetermined:
        attributes["undetermined"] = "; ".join(f"{name}: {why}" for name, why in fit.undetermined.items())
    datasets = {
        name: xr.Dataset({safe_name(variable): values for variable, values in own.items()})
        for name, own in ({"posterior": _posterior(fit)} | groups).items()
    }
    return as_tree(fit, datasets, **attributes)


@contextmanager
def _if_possible(group: str) -> Iterator[None]:
    """A model with a Potential, say, has no pointwise likelihood, and the other groups are still of use."""
    try:
        yield
    except DataError as error:
        warnings.warn(f"There is no group {group!r}. {error}", stacklevel=2)


def _draws_within(gigabytes: float, cells: int) -> int:
    if not gigabytes > 0:
        raise ValueError(f"gigabytes must be a positive number, not {gigabytes!r}.")
    if (draws := int(min(1e9 * gigabytes / (8 * max(cells, 1)), 1e9))) < FEWEST_DRAWS:
        without = t"{Option('log_likelihood', False)} and {Option('posterior_predictive', False)}"
        raise DataError(
            t"Even {FEWEST_DRAWS} draws for every row would take {8e-9 * FEWEST_DRAWS * cells:.2g} GB. "
            t"Raise {Option('gigabytes', gigabytes)}, or give {without}."
        )
    return draws // 4 * 4  # as many from each chain


def _layout(fit: Fit) -> tuple[int, int]:
    return next(iter(fit.posterior.variables.values())).shape[:2]


def _thinned(fit: Fit, most: int) -> Fit:
    """With at most this many draws, each of which has its latent variables. ArviZ matches groups draw by draw."""
    posterior, (chains, length) = fit.posterior, _layout(fit)
    complete = len(next(iter(fit.complete_draws.values())))
    if min(most, complete) == chains * length:
        return fit
    count = min(most, complete)
    chains = 1 if count % chains else chains

    def of_chains(draws: Draws) -> dict[str, np.ndarray]:
        kept = evenly(evenly(merge_chains(draws), complete), count) if draws else {}
        return {name: values.reshape(chains, -1, *values.shape[1:]) for name, values in kept.items()}

    latent = evenly(posterior.latent, count) if posterior.latent else {}
    variables, statistics = of_chains(posterior.variables), of_chains(posterior.sample_stats)
    return replace(
        fit, posterior=replace(posterior, variables=variables, sample_stats=statistics, latent=latent)
    )


def _with_likelihood(
    fit: Fit, likelihood: LogLikelihood, observed: Mapping[str, Replicates]
) -> tuple[Fit, dict[str, xr.DataArray]]:
    """One variable, whatever the model observes, so that `az.loo` needs no name. The fit is cut to its draws."""
    fit, (name, *others) = _thinned(fit, len(likelihood.values)), observed
    units = likelihood.values.shape[1]
    if likelihood.unit != "group" and not others and units == len(observed[name].rows):
        axes = _axes(fit.case, name, observed)
    else:
        axes = {likelihood.unit: np.arange(units)}
    values = _by_draw(fit, likelihood.values, axes).assign_attrs(kind=likelihood.kind, note=likelihood.note)
    return fit, {"observations" if others else name: values}


def _axes(case: Case, name: str, observed: Mapping[str, Replicates]) -> Axes:
    """The variable's own dimensions, if it has them and fills them, and otherwise its rows."""
    own, named = observed[name], {dim: case.coords.get(dim, []) for dim in case.dims.get(name, [])}
    if named and not own.is_tabular and prod(map(len, named.values())) == len(own.rows):
        return named
    return {"row" if len(observed) == 1 else f"{name}_row": own.rows.to_numpy()}


def _labelled(values: np.ndarray, axes: Axes) -> xr.DataArray:
    shape = [len(labels) for labels in axes.values()]
    return xr.DataArray(values.reshape(shape), [(safe_name(dim), labels) for dim, labels in axes.items()])


def _by_draw(fit: Fit, values: np.ndarray, axes: Axes | None = None) -> xr.DataArray:
    sample = {dim: np.arange(size) for dim, size in zip(SAMPLE, _layout(fit), strict=True)}
    return _labelled(values, sample | (axes or {}))


def _posterior(fit: Fit) -> dict[Any, xr.DataArray]:
    """The variables of a user's graph are theirs already. Ours are chosen to suit the samplers."""
    if fit.model.wraps_user_code:
        return dict(fit.trace["posterior"].to_dataset().data_vars)
    quantities = fit.draws().drop(columns=list(fit.undetermined))
    variables = {name: _by_draw(fit, own.to_numpy()) for name, own in quantities.items()}
    for name, own in fit.group_draws().items():
        # A factor may be a predictor too, or be called "draw", and a dimension cannot share a name.
        factor = str(own.columns.name)
        dim = f"{factor}_group" if factor in (*variables, *SAMPLE) else factor
        variables[name] = _by_draw(fit, own.to_numpy(), {dim: own.columns.to_numpy(str)})
    return variables
