"""The terms of a regression's density, as functions of its linear predictors and whitened effects."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from tailwright.fitting.row_graphs import RowGraph
from tailwright.inference.predictive import without_checks
from tailwright.models.parts.families import ResponseFamily
from tailwright.models.parts.predictors.group_effects import add_to_rows, correlated, white_prior
from tailwright.models.regression.case import MASSES, parameters_of


def term_logp(name: str, family: ResponseFamily, q: float, given: Mapping[str, Any], values: Any) -> Any:
    """For each row of an `ObservedTerm`. `given` has its linear predictors, the shapes and its known columns."""
    if name in MASSES:
        return pm.logp(pm.Bernoulli.dist(logit_p=given[MASSES[name]]), values)
    parameters = parameters_of(family, given, pt)
    if name == "between":
        logp = family.log_between(values, given["upper"], *parameters, q=q)
    else:
        logp = {"below": family.logcdf, "above": family.logccdf}.get(name, family.logp)(
            values, *parameters, q=q
        )
    if "zero" not in given:
        return logp
    # A count that may be zero is the family's own, or else an extra zero.
    may_be_zero = pt.eq(values, 0) if name == family.describes else np.array(name == "below")
    return logp + pt.where(may_be_zero, pt.softplus(given["zero"] - logp), 0) - pt.softplus(given["zero"])


def likelihood_graph(
    name: str,
    family: ResponseFamily,
    quantile: float,
    parts: tuple[tuple[str, bool], ...],
    groupings: tuple[tuple[str, tuple[str, ...]], ...] = (),
    known: tuple[str, ...] = (),
) -> RowGraph:
    """`term_logp`, given a term's predictors, the family's shapes and the groupings' factors.

    Args:
        parts: Each linear predictor's name, and whether it varies between rows before the effects are added.
        groupings: The part and the effects' names, for each grouping whose effects are to be added. The data are
            the term's own, each row's "group" and, by number, what each grouping's effects multiply.
        known: The names of the term's data, other than its values.
    """
    eta = {part: pt.dvector() if varies else pt.dscalar() for part, varies in parts}
    shapes = {shape: pt.dscalar() for shape in family.shapes}
    given = [*eta.values(), *shapes.values()]
    effects: list[pt.TensorVariable] = []
    data = {own: pytensor.shared(np.zeros(0), own) for own in ("values", *known)}
    group = pytensor.shared(np.zeros(0, int), "group")
    for number, (part, names) in enumerate(groupings):
        factor, white = pt.dmatrix(), [pt.dvector() for _ in names]
        columns = pytensor.shared(np.zeros((0, 0)), str(number))
        eta[part] = add_to_rows(eta[part], names, correlated(factor, white), group, columns)
        given.append(factor)
        effects += white
    term = term_logp(name, family, quantile, eta | shapes | data, data["values"])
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
