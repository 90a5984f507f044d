"""A fit as an ArviZ DataTree."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from tailwright.fitting.contract import Case, Draws
from tailwright.models.custom.model import Custom

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit


def make_trace(fit: Fit) -> xr.DataTree:
    named_dims, labels = fit.case.facts.get("dims", {}), fit.case.facts.get("coords", {})

    def dataset(arrays: Mapping[str, np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
        variables = {}
        for name, values in arrays.items():
            own = named_dims.get(name) or [f"{name}_dim_{i}" for i in range(values.ndim - len(leading))]
            # A DataTree reads a slash as a path.
            variables[name.replace("/", "∕")] = ((*leading, *(d.replace("/", "∕") for d in own)), values)
        result = xr.Dataset(variables)
        return result.assign_coords({d: labels.get(d, np.arange(size)) for d, size in result.sizes.items()})

    variables = dict(fit.posterior.variables)
    layout = next(iter(variables.values())).shape[:2]
    derived = {
        name: values.reshape(layout)
        for name, values in fit.model.quantities(fit.case, fit.variables).items()
        if name.partition("[")[0] not in variables
    }
    observed = fit.case.observed
    if isinstance(fit.model, Custom):
        variables, observed = _in_users_order(fit.model, fit.case, variables)
    groups = {
        "posterior": dataset({**variables, **derived}, ("chain", "draw")),
        "sample_stats": dataset(fit.posterior.sample_stats, ("chain", "draw")),
        "observed_data": dataset(observed, ()),
    }
    tree = xr.DataTree.from_dict({name: group for name, group in groups.items() if group.data_vars})
    tree["posterior"].attrs.update(
        inference_library="tailwright", method=fit.method, reliable=int(fit.reliable)
    )
    return tree


def _in_users_order(
    model: Custom, case: Case, variables: Draws
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The draws and the observed data of a custom model, whose rows may have been sorted."""
    order, variables = np.argsort(case.observed["position"]), dict(variables)
    for name in case.facts.get("imputed", ()):
        del variables[f"{name}_unobserved"]
        if variables[name].shape[2] == len(order):
            variables[name] = variables[name][:, :, order]
    responses = {name: model.column(case, column) for name, column in case.facts.get("responses", {}).items()}
    return variables, {name: values[order] for name, values in (case.observed | responses).items()}
