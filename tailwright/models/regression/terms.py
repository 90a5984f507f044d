"""The likelihood of a proportion model row by row, as graphs in its linear predictors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.parts.families import Family


@dataclass(frozen=True)
class Term:
    """One kind of contribution, the rows that make it, and each one's value or limit."""

    name: str
    parts: tuple[str, ...]  # the linear predictors that it reads
    rows: np.ndarray
    values: np.ndarray

    def logp(self, family: Family, q: float, value: Any, eta: list[Any], shapes: list[Any]) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        if self.name == "mass":
            return pm.logp(pm.Bernoulli.dist(logit_p=eta[0]), value)
        function = {"inside": family.logp, "below": family.logcdf, "above": family.logccdf}[self.name]
        return function(value, eta[0], pt.exp(eta[1]), *shapes, q=q)


def terms_of(case: Case) -> list[Term]:
    y, family = case.observed["y"], ("location", "precision")
    inside = np.flatnonzero((y > 0) & (y < 1))
    terms = [Term("inside", family, inside, y[inside])]
    for bound, (part, side) in enumerate((("zero", "below"), ("one", "above"))):
        if part in case.facts["parts"]:
            rows = np.flatnonzero(y > bound - 1)
            terms.append(Term("mass", (part,), rows, (y[rows] == bound).astype(float)))
        elif len(rows := np.flatnonzero(y == bound)):
            terms.append(Term(side, family, rows, np.full(len(rows), case.facts["limits"][bound])))
    return terms
