"""What PyMC does not publish about the graphs that it builds."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pymc as pm
from pytensor.graph import Variable, ancestors


def looks_back(distribution: Variable) -> bool:
    """Whether it is a `CustomDist` that builds each value on earlier ones, though PyMC calls it univariate."""
    op = distribution.owner.op
    inner = ancestors(op.inner_outputs) if isinstance(op, pm.SymbolicRandomVariable) else ()
    if not any(v.owner and type(v.owner.op).__name__ in ("Scan", "CumOp") for v in inner):
        return False
    from pymc.distributions.custom import CustomSymbolicDistRV

    return isinstance(op, CustomSymbolicDistRV)


def is_observed_part(rv: Variable) -> bool:
    """Whether it picks the observed values out of its first input, which is the distribution of them all."""
    from pymc.distributions.distribution import PartialObservedRV

    return isinstance(rv.owner.op, PartialObservedRV)


def imputed_gaps(joined: Variable) -> Variable | None:
    """From the deterministic of a variable with gaps, whose last step puts the observed values in their places."""
    *_, is_observed = joined.owner.inputs[0].owner.inputs
    return ~is_observed if is_observed.dtype == "bool" else None


def initial_point_graph(model: pm.Model) -> list[Variable]:
    from pymc.initial_point import make_initial_point_expression

    return make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )


def register_logccdf(custom: Variable, logccdf: Callable[..., Any]) -> None:
    """Give a `CustomDist` its upper tail, as a function of the value and the parameters."""
    with suppress(ImportError):  # PyMC then works it out from the CDF
        from pymc.logprob.abstract import _logccdf

        _logccdf.register(type(custom.owner.op), lambda op, y, rng, size, *given: logccdf(y, *given))


def reseed(output: Variable, seed: int) -> None:
    """Restart the random streams that a graph draws from."""
    from pymc.pytensorf import find_rng_nodes, reseed_rngs

    reseed_rngs(find_rng_nodes([output]), seed)
