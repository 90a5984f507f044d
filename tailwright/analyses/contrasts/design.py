"""Which treatment, unit of replication and substrate each well belongs to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.labels import as_text, column_like
from tailwright.data.plates.wells import canonical_well
from tailwright.errors import DataError
from tailwright.naming import folded, join_words, name_source, quote, quote_all, quoted_option

UNTREATED = r"(?:un|non?[ -]?)treated|control|ctrl|none|mock|vehicle|placebo|reference|wild[ -]?type|wt"
AMOUNT = r"(?P<number>[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?) ?(?P<unit>(?:[^\W\d_]|[%°])\D*)?"
MAX_TREATMENTS, MAX_CONDITIONS, MAX_SUBSTRATES = 400, 2000, 2000

type Condition = tuple[str, ...]  # a level of each factor


@dataclass(frozen=True)
class Design:
    """The first factor is the treatment, which is compared within each combination of the others."""

    table: pd.DataFrame  # a row a well, all text: well, unit, substrate and plate
    wells: dict[Condition, np.ndarray]  # the rows of each condition
    levels: dict[str, list[str]]  # of each factor, in order; the reference is the first treatment
    unit: str
    across: str | None
    by_plate: bool  # whether each plate has a single treatment
    notes: list[str]

    @property
    def factors(self) -> list[str]:
        return list(self.levels)

    @property
    def compare(self) -> str:
        return self.factors[0]

    @property
    def treatments(self) -> list[str]:
        return self.levels[self.compare]

    @property
    def is_unreplicated(self) -> bool:
        """Whether each condition has just one curve."""
        return all(len(rows) == 1 for rows in self.wells.values())

    def reference_of(self, condition: Condition) -> Condition:
        return self.treatments[0], *condition[1:]


def read_design(
    keys: pd.DataFrame,
    data: pd.DataFrame | None,
    factors: str | Sequence[str],
    *,
    unit: str | None = None,
    across: str | None = None,
    reference: object = None,
    plate: str | None = None,
    comparing: bool = True,
) -> Design:
    """`keys` has a row for each well, and `data` says more about them, on any of the same columns.

    A design that is not for `comparing` may have a single treatment, and takes the wells of a lone plate as replicates.
    """
    known, curve = _WellLabels(keys, data), keys.columns[-1]
    labels = known.factors([factors] if isinstance(factors, str) else factors)
    compare, assigned = labels.columns[0], (labels != "").all(axis=1)
    treatment = labels[compare]
    levels = {name: _in_order(labels[name][assigned], known.order(name), name) for name in labels}
    _check_count(levels[compare], compare, fewest=2 if comparing else 1)
    levels[compare] = _reference_first(levels[compare], compare, reference)
    wells = _group_wells(labels, assigned, levels)

    plate = plate or known.find("plate") or known.find("tray")
    plates = known.labels(plate) if plate else pd.Series("", keys.index)
    by_plate = _nested(plates[assigned], treatment[assigned]) and len(levels[compare]) > 1
    if unit is None:
        sample = known.usable("sample")
        complete = sample and sample not in levels and (known.labels(sample)[assigned] != "").all()
        # Plates of one sample are not replicates, and wells of one plate are so only if it is the only plate.
        if sample and complete and (plates.nunique() == 1 or _nested(plates, known.labels(sample))):
            unit = sample
        elif plates.nunique() == 1 and (not comparing or len(wells) == assigned.sum()):
            unit = curve if curve != plate and len(keys.columns) <= 1 + bool(plate) else "curve"
        elif not (unit := plate):
            raise DataError(
                t"What was replicated independently? There is no column 'plate' or 'sample', so name its column. "
                t"If each curve is a culture of its own, give {quoted_option('unit', 'well')}."
            )
    if folded(unit) in ("well", "curve") and not known.find(unit):
        unit, units = folded(unit), known.names
    else:
        unit = known.name(unit)
        units = known.labels(unit)
    if (lacking := assigned & (units == "")).any():
        raise DataError(
            f"{unit!r} is empty for {known.listed(lacking)}. Fill it in, or take another column as the unit."
        )
    if by_plate and not _nested(plates[assigned], units[assigned]):
        units = plates + ", " + units  # well A1 or block 1 of one plate is not that of another
    if len(wells) == assigned.sum() and unit in levels:
        unit, units = "curve", known.names

    if across is None and not units.is_unique:
        for name in filter(None, (known.usable("substrate"), curve)):
            is_shared = treatment[assigned].groupby(known.labels(name)).nunique() > 1
            if name not in (unit, plate, *levels) and is_shared.mean() >= 0.5:
                across = name
                break
    across = across and known.name(across)
    substrates = known.labels(across) if across else pd.Series("all", keys.index)
    if substrates.nunique() > MAX_SUBSTRATES:
        raise DataError(
            f"{across!r} has {substrates.nunique():,} values and the limit is {MAX_SUBSTRATES:,}."
        )
    table = pd.DataFrame({"well": known.names, "unit": units, "substrate": substrates, "plate": plates})
    left_out = (
        f"Left out of the comparison for having no {' or no '.join(levels)}: {known.listed(~assigned)}."
    )
    return Design(table, wells, levels, unit, across, by_plate, [] if assigned.all() else [left_out])


def amounts(levels: Sequence[str]) -> tuple[np.ndarray, str] | None:
    """The numbers in levels such as "2,5" or "10 mg/L", and the unit that they share. An untreated level is 0."""
    found = [re.fullmatch(AMOUNT, "0" if _is_untreated(level) else level) for level in levels]
    matches = [match for match in found if match]
    numbers = np.array([float(match["number"].replace(",", ".")) for match in matches])
    units = {match["unit"] or "" for match, number in zip(matches, numbers, strict=True) if number}
    if len(set(numbers)) < len(levels) or len(units) > 1 or not np.isfinite(numbers).all():
        return None
    return numbers, min(units, default="")


def _is_untreated(level: str) -> bool:
    return bool(re.fullmatch(UNTREATED, level, re.IGNORECASE))


def _group_wells(
    labels: pd.DataFrame, assigned: pd.Series, levels: dict[str, list[str]]
) -> dict[Condition, np.ndarray]:
    """The treatment varies fastest, so that each follows its reference."""
    rows = defaultdict(list)
    for row, condition in zip(np.flatnonzero(assigned), labels[assigned].to_numpy(), strict=True):
        rows[tuple(condition)].append(row)
    if len(rows) > MAX_CONDITIONS:
        raise DataError(f"There are {len(rows):,} conditions and the limit is {MAX_CONDITIONS:,}.")

    def order(condition: Condition) -> list[int]:
        first, *others = (own.index(level) for own, level in zip(levels.values(), condition, strict=True))
        return [*others, first]

    return {condition: np.array(rows[condition]) for condition in sorted(rows, key=order)}


class _WellLabels:
    """The columns of the keys and of the user's table, as a label for each well."""

    def __init__(self, keys: pd.DataFrame, data: pd.DataFrame | None) -> None:
        self.keys, self.data = keys.apply(as_text), keys if data is None else data
        self.shared = {name: own for name in keys if (own := column_like(self.data, name))}
        if not self.shared:
            raise DataError(
                t"{name_source(self.data)} has no column {' or '.join(map(quote, keys))}, so its rows cannot be "
                t"matched with the results."
            )
        self.places = pd.DataFrame({name: self._spelt_as_keys(name) for name in self.shared})
        varying = self.keys.loc[:, self.keys.nunique() > 1] if len(keys) > 1 else self.keys
        self.names = pd.Series([" ".join(key) for key in varying.to_numpy()], keys.index, dtype=object)
        self.has_table = data is not None

    def factors(self, names: Sequence[str]) -> pd.DataFrame:
        """A column of labels for each."""
        if not len(names):
            raise ValueError("Name at least one column of treatments.")
        for name in names:
            if not self.has_table and not self.find(name):
                raise DataError(
                    f"The results know only {quote_all(self.keys)}. To compare by {name!r}, "
                    "give data=, the table that was fitted or a sample sheet."
                )
        return pd.DataFrame({name: self.labels(name) for name in map(self.name, names)})

    def _spelt_as_keys(self, name: str) -> np.ndarray:
        given, known = as_text(self.data[self.shared[name]]), set(self.keys[name])
        wells = {canonical_well(label): label for label in known}
        spelling = {s: s if s in known else wells.get(canonical_well(s), s) for s in given.unique()}
        return given.map(spelling).to_numpy()

    def find(self, name: str) -> str | None:
        return column_like(self.keys, name) or column_like(self.data, name)

    def usable(self, name: str) -> str | None:
        """The column of this name, if there is one and it gives each key a single label."""
        with suppress(DataError):
            self.labels(found := self.name(name))
            return found
        return None

    def name(self, name: str) -> str:
        return self.find(name) or find_column(self.data, name)

    def order(self, name: str) -> list[str]:
        cells = self.data.get(name)
        ordered = cells is not None and isinstance(cells.dtype, pd.CategoricalDtype) and cells.dtype.ordered
        return list(as_text(cells.cat.categories.to_series())) if ordered else []

    def labels(self, name: str) -> pd.Series:
        if name in self.keys:
            return self.keys[name]
        on, label = list(self.shared), object()
        pairs = self.places.copy()
        pairs[label] = as_text(self.data[name]).to_numpy()
        pairs = pairs[pairs[label] != ""].drop_duplicates()
        found = self.keys[on].merge(pairs, how="left", on=on)
        if len(found) > len(self.keys):
            rows = pairs.merge(self.keys[on].drop_duplicates())[on]
            clash = rows[rows.duplicated()].iloc[0]
            raise DataError(
                t"{name!r} has more than one value for {', '.join(f'{k} {v}' for k, v in clash.items())} in "
                t"{name_source(self.data)}. Give each one value."
            )
        return pd.Series(found[label].fillna("").to_numpy(), self.keys.index, dtype=object)

    def listed(self, chosen: pd.Series) -> str:
        """Whole plates by name where that says it all, and otherwise wells."""
        first = self.keys.iloc[:, 0]
        if not first[~chosen].isin(first[chosen]).any():
            return f"{first.name} {join_words(list(first[chosen].unique()))}"
        return join_words([" ".join(key) for key in self.keys[chosen].to_numpy()])


def _nested(inner: pd.Series, outer: pd.Series) -> bool:
    return bool((outer.groupby(inner).nunique() == 1).all())


def _in_order(labels: pd.Series, order: Sequence[str], factor: str) -> list[str]:
    """In an order that does not depend on the rows', with any control first."""
    names = sorted(labels.unique())
    spellings = pd.Series(names, dtype=object)
    if (alike := spellings.map(folded).duplicated(keep=False)).any():
        listed = quote_all(spellings[alike])
        raise DataError(
            f"{factor!r} has {listed}, which differ only in case. Spell them alike, or rename one."
        )
    if order:
        return [name for name in order if name in names]
    if numeric := amounts(names):
        return [names[place] for place in np.argsort(numeric[0])]
    return sorted(names, key=lambda name: not _is_untreated(name))


def _check_count(names: list[str], compare: str, fewest: int) -> None:
    if not fewest <= len(names) <= MAX_TREATMENTS:
        found = f" ({quote_all(names)})" if names else ""
        raise DataError(
            f"A comparison needs {fewest} to {MAX_TREATMENTS} values of {compare!r}, not {len(names):,}{found}."
        )


def _reference_first(names: list[str], compare: str, reference: object) -> list[str]:
    if reference is None:
        return names
    wanted = as_text(pd.Series([reference])).iloc[0]
    matches = [n for n in names if n == wanted] or [n for n in names if folded(n) == folded(wanted)]
    if len(matches) != 1:
        listed, example = quote_all(names, most=20), quoted_option("reference", names[0])
        raise DataError(t"No {compare} is called {wanted!r}. Choose among {listed}, as in {example}.")
    return sorted(names, key=lambda name: name != matches[0])
