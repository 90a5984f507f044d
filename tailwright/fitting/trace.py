"""A fit as an ArviZ DataTree."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit


def make_trace(fit: Fit) -> xr.DataTree:
    named_dims, labels = fit.case.dims, fit.case.coords

    def dataset(arrays: Mapping[str, np.ndarray], leading: tuple[str, ...]) -> xr.Dataset:
        variables = {}
        for name, values in arrays.items():
            own = named_dims.get(name) or [f"{name}_dim_{i}" for i in range(values.ndim - len(leading))]
            variables[safe_name(name)] = ((*leading, *map(safe_name, own)), values)
        result = xr.Dataset(variables)
        return result.assign_coords({d: labels.get(d, np.arange(size)) for d, size in result.sizes.items()})

    variables = fit.posterior.variables
    layout = next(iter(variables.values())).shape[:2]
    derived = {
        name: values.reshape(layout)
        for name, values in fit.model.quantities(fit.case, fit.variables).items()
        if name.partition("[")[0] not in variables
    }
    variables, observed = fit._for_arviz()
    groups = {
        "posterior": dataset({**variables, **derived}, ("chain", "draw")),
        "sample_stats": dataset(fit.posterior.sample_stats, ("chain", "draw")),
        "observed_data": dataset(observed, ()),
    }
    return as_tree(fit, groups)


def safe_name(name: str) -> str:
    """A DataTree reads a slash as a path."""
    return name.replace("/", "∕")


def as_tree(fit: Fit, groups: Mapping[str, xr.Dataset], **attributes: str) -> xr.DataTree:
    tree = xr.DataTree.from_dict({name: group for name, group in groups.items() if group.data_vars})
    tree["posterior"].attrs.update(
        inference_library="tailwright", method=fit.method, reliable=int(fit.reliable), **attributes
    )
    return tree
