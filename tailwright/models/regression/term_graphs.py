"""The terms of a proportion model's density, compiled as functions of its linear predictors and whitened effects."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from tailwright.fitting.row_graphs import RowGraph
from tailwright.inference.predictive import without_checks
from tailwright.models.parts.families import Family
from tailwright.models.parts.predictors.group_effects import add_to_rows, correlated, white_prior
from tailwright.models.regression.case import distribution_of


def likelihood_graph(
    function: Callable,
    name: str,
    family: Family,
    quantile: float,
    parts: tuple[tuple[str, bool], ...],
    groupings: tuple[tuple[str, tuple[str, ...]], ...],
) -> RowGraph:
    """`pm.logp` or `pm.logcdf` of a term, given its predictors, the family's shapes and the groupings' factors.

    Args:
        parts: Each linear predictor's name, and whether it varies between rows before the effects are added.
        groupings: The part and the effects' names, for each grouping whose effects are to be added. The data are
            the term's "values", each row's "group" and, by number, what each grouping's effects multiply.
    """
    eta = {part: pt.dvector() if varies else pt.dscalar() for part, varies in parts}
    shapes = {shape: pt.dscalar() for shape in family.shapes}
    given = [*eta.values(), *shapes.values()]
    effects: list[pt.TensorVariable] = []
    values, group = pytensor.shared(np.zeros(0), "values"), pytensor.shared(np.zeros(0, int), "group")
    for number, (part, names) in enumerate(groupings):
        factor, white = pt.dmatrix(), [pt.dvector() for _ in names]
        columns = pytensor.shared(np.zeros((0, 0)), str(number))
        eta[part] = add_to_rows(eta[part], names, correlated(factor, white), group, columns)
        given.append(factor)
        effects += white
    unchecked = family.assuming(check_bounds=False)
    distribution, parameters = distribution_of(name, unchecked, eta, values, quantile=quantile, **shapes)
    if distribution is pm.Censored:
        # Every value is at its limit, so only that tail of PyMC's density is worth computing.
        term = (pm.logcdf if parameters["upper"] is None else pm.logccdf)(parameters["dist"], values)
    else:
        term = function(distribution.dist(**parameters), values)
    return RowGraph(without_checks([term])[0], given, effects)


@cache
def prior_graph(sizes: tuple[int, ...], is_student_t: bool) -> RowGraph:
    """The log prior of each group's whitened effects, for groupings of these sizes, given any degrees of freedom."""
    nu, whites = pt.dscalar() if is_student_t else None, [[pt.dvector() for _ in range(n)] for n in sizes]
    total = 0
    for white in whites:
        for i, entry in enumerate(white):
            distribution, parameters = white_prior(white[:i], nu)
            total += pm.logp(distribution.dist(**parameters), entry)
    effects = [entry for white in whites for entry in white]
    return RowGraph(without_checks([total])[0], [nu] if is_student_t else [], effects)
