"""Which treatment, unit of replication and substrate each well belongs to."""

import re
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
MAX_TREATMENTS, MAX_SUBSTRATES = 200, 2000


@dataclass(frozen=True)
class Design:
    table: pd.DataFrame  # a row a well, all text: treatment (empty if none), unit, substrate and plate
    compare: str
    unit: str
    across: str | None
    treatments: list[str]  # the reference first
    by_plate: bool  # whether each plate has a single treatment
    notes: list[str]


def read_design(
    keys: pd.DataFrame,
    data: pd.DataFrame | None,
    compare: str,
    *,
    unit: str | None = None,
    across: str | None = None,
    reference: object = None,
    plate: str | None = None,
) -> Design:
    """`keys` has a row for each well, and `data` says more about them, on any of the same columns."""
    known = _WellLabels(keys, data)
    if data is None and not known.find(compare):
        raise DataError(
            f"The results know only {quote_all(keys)}. To compare by {compare!r}, "
            "give data=, the table that was fitted or a sample sheet."
        )
    compare = known.name(compare)
    treatment = known.labels(compare)
    assigned = treatment != ""
    left_out = f"Left out of the comparison for having no {compare}: {known.listed(~assigned)}."
    treatments = _in_order(treatment[assigned], known.order(compare), compare, reference)

    plate = plate or known.find("plate") or known.find("tray")
    plates = known.labels(plate) if plate else pd.Series("", keys.index)
    by_plate = _nested(plates[assigned], treatment[assigned])
    if unit is None:
        sample = known.usable("sample")
        complete = sample and sample != compare and (known.labels(sample)[assigned] != "").all()
        # Plates of one sample are not replicates, and wells of one plate are so only if it is the only plate.
        if sample and complete and (plates.nunique() == 1 or _nested(plates, known.labels(sample))):
            unit = sample
        elif not (unit := plate):
            raise DataError(
                t"What was replicated independently? There is no column 'plate' or 'sample', so name its column. "
                t"If each curve is a culture of its own, give {quoted_option('unit', keys.columns[-1])}."
            )
    unit = known.name(unit)
    units = known.labels(unit)
    if (lacking := assigned & (units == "")).any():
        raise DataError(
            f"{unit!r} is empty for {known.listed(lacking)}. Fill it in, or take another column as the unit."
        )
    if by_plate and not _nested(plates[assigned], units[assigned]):
        units = plates + ", " + units  # well A1 or block 1 of one plate is not that of another

    if across is None:
        for name in filter(None, (known.usable("substrate"), keys.columns[-1])):
            is_shared = treatment[assigned].groupby(known.labels(name)).nunique() > 1
            if name not in (unit, plate) and is_shared.mean() >= 0.5:
                across = name
                break
    across = across and known.name(across)
    substrates = known.labels(across) if across else pd.Series("all", keys.index)
    if substrates.nunique() > MAX_SUBSTRATES:
        raise DataError(
            f"{across!r} has {substrates.nunique():,} values and the limit is {MAX_SUBSTRATES:,}."
        )
    table = pd.DataFrame({"treatment": treatment, "unit": units, "substrate": substrates, "plate": plates})
    return Design(table, compare, unit, across, treatments, by_plate, [] if assigned.all() else [left_out])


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


def _in_order(labels: pd.Series, order: Sequence[str], compare: str, reference: object) -> list[str]:
    """The reference, then the rest in an order that does not depend on the rows'."""
    names = sorted(labels.unique())
    if not 2 <= len(names) <= MAX_TREATMENTS:
        found = f" ({quote_all(names)})" if names else ""
        raise DataError(
            f"A comparison needs 2 to {MAX_TREATMENTS} values of {compare!r}, not {len(names):,}{found}."
        )
    spellings = pd.Series(names)
    if (alike := spellings.map(folded).duplicated(keep=False)).any():
        listed = quote_all(spellings[alike])
        raise DataError(
            f"{compare!r} has {listed}, which differ only in case. Spell them alike, or rename one."
        )
    numbers = pd.to_numeric(spellings.str.replace(",", "."), errors="coerce")
    if order:
        names = [name for name in order if name in names]
    elif numbers.notna().all():
        names = [names[place] for place in np.argsort(numbers.to_numpy(), kind="stable")]
    else:
        names.sort(key=lambda name: not re.fullmatch(UNTREATED, name, re.IGNORECASE))
    if reference is not None:
        wanted = as_text(pd.Series([reference])).iloc[0]
        matches = [n for n in names if n == wanted] or [n for n in names if folded(n) == folded(wanted)]
        if len(matches) != 1:
            listed, example = quote_all(names, most=20), quoted_option("reference", names[0])
            raise DataError(t"No {compare} is called {wanted!r}. Choose among {listed}, as in {example}.")
        names.sort(key=lambda name: name != matches[0])
    return names
