"""A proportion model's record of its data, and the terms that those data give its likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tailwright.models.parts.families import Family
from tailwright.models.parts.predictors.records import FormulaCase

FAMILY_PARTS = ("location", "precision")


@dataclass(frozen=True, kw_only=True, eq=False)
class ProportionCase(FormulaCase):
    y: np.ndarray  # from 0 to 1
    limits: list[float]  # values beyond these are censored: 0 and 1 if none are
    notes: list[str]

    @property
    def terms(self) -> list[ObservedTerm]:
        return terms_of(self.y, self.limits, has_masses=len(self.predictors) > len(FAMILY_PARTS))


@dataclass(frozen=True)
class ObservedTerm:
    """One observed variable of the graph. A row's likelihood is the product of those that it takes part in."""

    name: str  # "proportions", "zeros" or "ones"
    parts: tuple[str, ...]  # the linear predictors that it reads
    rows: np.ndarray
    values: np.ndarray  # the proportions, their censoring limit, or whether each row is in a point mass


def terms_of(y: np.ndarray, limits: list[float], has_masses: bool) -> list[ObservedTerm]:
    inside = np.flatnonzero((y > 0) & (y < 1))
    terms = [ObservedTerm("proportions", FAMILY_PARTS, inside, y[inside])]
    for bound, part in enumerate(("zero", "one")):
        if not len(rows := np.flatnonzero(y == bound)):
            continue
        if has_masses:
            rows = np.flatnonzero(y > 0 if part == "one" else y >= 0)  # only a value that is not 0 can be 1
            terms.append(ObservedTerm(f"{part}s", (part,), rows, (y[rows] == bound).astype(np.int64)))
        else:
            terms.append(ObservedTerm(f"{part}s", FAMILY_PARTS, rows, np.full(len(rows), limits[bound])))
    return terms


def term_inputs(terms: list[ObservedTerm]) -> dict[str, np.ndarray]:
    """Censored rows share their linear predictors with the others, so each of those terms must pick out its own."""
    sharing = [term for term in terms if term.parts == FAMILY_PARTS]
    rows = {f"{term.name}_rows": term.rows.astype(np.int32) for term in sharing if len(sharing) > 1}
    return {f"{term.name}_values": term.values for term in terms} | rows


def distribution_of(
    name: str, family: Family, eta: Mapping[str, Any], values: Any, **options: Any
) -> tuple[Any, dict[str, Any]]:
    """A term's PyMC distribution and its parameters, from the term's linear predictors. `options` are the family's."""
    import pymc as pm

    if "location" not in eta:
        return pm.Bernoulli, {"logit_p": eta[name.removesuffix("s")]}
    parameters = {"logit_mu": eta["location"], "precision": pm.math.exp(eta["precision"]), **options}
    if name == "proportions":
        return family, parameters
    lower, upper = (values, None) if name == "zeros" else (None, values)
    return pm.Censored, {"dist": family.dist(**parameters), "lower": lower, "upper": upper}
