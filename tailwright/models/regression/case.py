"""A regression's record of its data, and the terms that those data give its likelihood."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tailwright.fitting.case import TableRows
from tailwright.models.parts.families.base import ResponseFamily, Responses
from tailwright.models.parts.predictors.records import FormulaCase, StoredColumn
from tailwright.models.parts.serial.records import Process

# Columns of the table that the model works out for itself.
TIME, TRIALS, SE = "(time)", "(trials)", "(se)"
MASSES = {"zeros": "zero", "ones": "one"}  # each term's part


@dataclass(frozen=True, eq=False)
class PriorScales:
    """What the default priors are scaled to, for each response."""

    centres: np.ndarray  # of the linear predictor
    spreads: np.ndarray
    noises: np.ndarray  # the SD of what the formula leaves


@dataclass(frozen=True, eq=False)
class UnmeasuredRows:
    """Those that lack only their response."""

    rows: TableRows
    columns: dict[str, StoredColumn]


@dataclass(frozen=True, kw_only=True, eq=False)
class RegressionCase(FormulaCase):
    y: (
        np.ndarray
    )  # on the modelled scale: each value or, if it is censored, its limit or its interval's middle
    limits: list[float]  # proportions beyond these are recorded as 0 and 1
    notes: list[str]
    describes: str = "proportions"  # as the family does
    zero: float = 0.0  # where a response of zero is on the modelled scale
    ends: np.ndarray | None = None  # `Responses.low` and `high`, if any value was typed as censored
    which: np.ndarray | None = None  # each row's response, if there are several
    scales: PriorScales | None = None
    process: Process | None = None
    unmeasured: UnmeasuredRows | None = None
    bounds: dict[str, str] = field(default_factory=dict)  # the one known end of a coefficient, if either is
    problems: str = ""  # those that were found, and how each is treated
    lacks: list[list[str]] = field(
        default_factory=list
    )  # those that are not treated: a kind, and its columns

    @property
    def responses(self) -> Responses:
        low, high = (self.y, self.y) if self.ends is None else self.ends
        known = (self.columns[name].values if name in self.columns else None for name in (TRIALS, SE))
        which = np.zeros(len(low), int) if self.which is None else self.which
        return censored_at(Responses(low, high, which, *known), self.limits)

    @property
    def terms(self) -> list[ObservedTerm]:
        return terms_of(self.responses, self.describes, self.predictors, self.zero)


def censored_at(y: Responses, limits: list[float]) -> Responses:
    """With zeros and ones as values beyond the limits, if those lie inside them."""
    below, above = (y.high == 0) & (limits[0] > 0), (y.low == 1) & (limits[1] < 1)
    low = np.select([below, above], [-np.inf, limits[1]], y.low)
    return Responses(low, np.select([below, above], [limits[0], np.inf], y.high), y.which, y.trials, y.se)


@dataclass(frozen=True)
class ObservedTerm:
    """One observed variable of the graph. A row's likelihood is the product of those that it takes part in."""

    name: str  # what the family describes; "below", "above" or "between"; or else "zeros" or "ones"
    parts: tuple[str, ...]  # the linear predictors that it reads
    rows: np.ndarray
    values: np.ndarray  # measurements, limits, lower ends, or whether each row is in a point mass
    known: dict[str, np.ndarray] = field(default_factory=dict)  # "upper" ends, "trials" and "se"

    def data(self, chosen: slice | np.ndarray = slice(None)) -> dict[str, np.ndarray]:
        return {name: values[chosen] for name, values in {"values": self.values, **self.known}.items()}


def parameters_of(family: ResponseFamily, given: Mapping[str, Any], xp: Any = np) -> list[Any]:
    """The family's arguments, from the linear predictors, shapes and known columns, as tensors or as arrays."""
    rho = xp.exp(given[family.rho_name]) if family.rho_name else 1.0
    if "se" in given:
        rho = xp.sqrt(rho**2 + given["se"] ** 2)
    return [given["location"], rho, *(given[name] for name in (*family.shapes, "trials") if name in given)]


def known_of(y: Responses) -> dict[str, np.ndarray]:
    return {name: values for name, values in (("trials", y.trials), ("se", y.se)) if values is not None}


def in_masses(y: Responses, describes: str, parts: Collection[str], zero: float) -> dict[str, np.ndarray]:
    """The rows of each point mass. Counts have none, since the family gives zeros of its own too."""
    values = {"zeros": zero, "ones": 1.0} if describes in ("values", "proportions") else {}
    return {name: y.is_measured & (y.low == value) for name, value in values.items() if MASSES[name] in parts}


def terms_of(y: Responses, describes: str, parts: Collection[str], zero: float) -> list[ObservedTerm]:
    """The family's terms, with that of measured values first, and then the point masses'."""
    masses = in_masses(y, describes, parts, zero)
    family_parts = tuple(part for part in parts if f"{part}s" not in masses)
    below, above = ~y.is_measured & np.isinf(y.low), ~y.is_measured & np.isinf(y.high)
    kinds = {
        describes: (y.is_measured & ~np.any([*masses.values()], axis=0), y.low),
        "below": (below, y.high),
        "above": (above, y.low),
        "between": (~(y.is_measured | below | above), y.low),
    }
    terms = [
        ObservedTerm(name, family_parts, rows, values[rows], known_of(y[rows]) | upper)
        for name, (chosen, values) in kinds.items()
        if len(rows := np.flatnonzero(chosen))
        for upper in [{"upper": y.high[rows]} if name == "between" else {}]
    ]
    rows = np.arange(len(y))
    for name, is_in in masses.items():
        terms.append(ObservedTerm(name, (MASSES[name],), rows, is_in[rows].astype(np.int64)))
        rows = rows[~is_in[rows]]  # only a value that is not 0 can be 1
    return terms


def rows_of(terms: list[ObservedTerm], part: str) -> np.ndarray:
    """Those that a linear predictor is worked out for."""
    return np.sort(np.concatenate([term.rows for term in terms if part in term.parts]))


def term_inputs(terms: list[ObservedTerm]) -> dict[str, np.ndarray]:
    """Censored rows share their linear predictors with the others, so each of those terms must pick out its own."""
    inputs = {f"{term.name}_{name}": values for term in terms for name, values in term.data().items()}
    if len(sharing := [term for term in terms if term.name not in MASSES]) > 1:
        every = rows_of(terms, "location")
        inputs |= {
            f"{term.name}_rows": np.searchsorted(every, term.rows).astype(np.int32) for term in sharing
        }
    return inputs
