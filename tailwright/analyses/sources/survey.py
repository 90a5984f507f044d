"""A table checked and turned into arrays, in an order that does not depend on the table's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tailwright.analyses.sources.copies import find_copies
from tailwright.data.columns import find_column, name_rows, parse_numbers, parse_times
from tailwright.data.columns.times import holds_times
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.rows import canonical_order, complete_positions
from tailwright.models.parts.formulas.table import (
    as_labels,
    check_labels,
    number_label,
    read_columns,
    read_numbers,
)
from tailwright.naming import counted, join_words, name_source, quote
from tailwright.origin import trust_lines

MOST_ROWS = 1_000_000
MOST_COVARIATES = 100
MOST_CELLS = 30_000_000
FEWEST_ROWS = 10  # in each source
FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class Column:
    """Numbers, or the positions of labels in `levels`."""

    name: str
    values: np.ndarray
    levels: tuple[str, ...] = ()

    def take(self, rows: np.ndarray | slice) -> Column:
        return replace(self, values=self.values[rows])

    def fixes(self, other: Column) -> bool:
        """Whether rows that are alike here are alike in `other`."""
        _, first, group = np.unique(self.values, return_index=True, return_inverse=True)
        return bool((other.values[first][group] == other.values).all())


@dataclass(frozen=True)
class Survey:
    outcome: Column
    source: Column
    covariates: tuple[Column, ...]
    cluster: Column | None
    blocks: Column | None
    positions: np.ndarray  # of the rows in the user's table
    index: pd.Index  # their labels there
    notes: tuple[str, ...]
    originals: np.ndarray  # a number for each row, which any copies of it share

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def kind(self) -> str:
        values = self.outcome.values
        if np.isin(values, (0, 1)).all():
            return "binary"
        return "count" if values.min() >= 0 and (values % 1 == 0).all() else "continuous"

    @property
    def units(self) -> np.ndarray:
        """Which independent unit each row belongs to: its cluster, or else itself with any copies."""
        return self.originals if self.cluster is None else self.cluster.values

    @property
    def has_source_by_cluster(self) -> bool:
        """Whether each cluster has only one source, so that a shuffle moves whole clusters."""
        return self.cluster is not None and self.cluster.fixes(self.source)

    def covariate(self, name: str) -> Column:
        by_name = {column.name: column for column in self.covariates}
        heading = pd.DataFrame(columns=list(by_name))
        heading.attrs["source"] = "the set of covariates"
        return by_name[find_column(heading, name)]


def commonest(codes: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-np.bincount(codes), kind="stable")[:count]


def group_means(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.bincount(groups, values) / np.bincount(groups)


def read_survey(
    frame: pd.DataFrame,
    outcome: str,
    source: str,
    given: Sequence[str],
    cluster: str | None,
    blocks: str | None,
) -> Survey:
    if len(frame) > MOST_ROWS or len(given) > MOST_COVARIATES or len(frame) * len(given) > MOST_CELLS:
        raise DataError(
            f"There are {counted(len(frame), 'row')} and {counted(len(given), 'covariate')}. The limits are "
            f"{MOST_ROWS:,} rows, {MOST_COVARIATES} covariates and {MOST_CELLS:,} of their cells. "
            "Take a random sample, or name fewer covariates."
        )
    notes = list(frame.attrs.get("notes", ()))
    cells = [_read_outcome(frame, find_column(frame, outcome), notes), _read(frame, source, as_factor=True)]
    cells += [_read(frame, name) for name in given]
    names = [column.name for column in cells]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(f"Column {repeated[0]!r} is named twice among the outcome, source and covariates.")
    roles = {"cluster": cluster, "blocks": blocks}
    extras = {role: _read(frame, name, role == "cluster") for role, name in roles.items() if name is not None}
    positions = _ordered_rows(frame, [*cells, *extras.values()], notes)
    outcomes, sources, *covariates = (_column(column, positions) for column in cells)
    _check_sources(frame, sources, positions)
    if np.ptp(outcomes.values) == 0:
        raise DataError(
            t"Column {outcomes.name!r} of {name_source(frame)} is constant: it is "
            t"{number_label(outcomes.values[0])} in every row, so there is nothing to compare. "
            t"Check that it is the outcome."
        )
    constant = [column.name for column in covariates if np.ptp(column.values) == 0]
    notes += [f"Column {name!r} is the same in every row, so it is not used." for name in constant]
    if not (used := tuple(column for column in covariates if column.name not in constant)):
        raise DataError(
            t"No covariate varies. Name in {Option('given')} the columns in which the sources' rows may differ."
        )
    for column in used:
        _check_overlap(column, sources)
    clusters, strata = (_column(extras[role], positions) if role in extras else None for role in roles)
    if clusters is not None:
        _check_clusters(clusters, sources)
    originals = _originals(
        frame, outcomes, [sources, *used, *filter(None, (clusters, strata))], positions, notes
    )
    index = frame.index[positions]
    return Survey(outcomes, sources, used, clusters, strata, positions, index, tuple(notes), originals)


def _originals(
    frame: pd.DataFrame, outcome: Column, others: Sequence[Column], positions: np.ndarray, notes: list[str]
) -> np.ndarray:
    """A copy in another fold would give a row's outcome and source away, and would pass for more evidence."""
    by_name = sorted(others, key=lambda column: str(column.name))
    copies = find_copies(outcome.values, [column.values for column in by_name])
    if copies is None:
        return np.arange(len(positions))
    in_table_order = np.argsort(positions)
    repeated = positions[in_table_order][pd.Index(copies[in_table_order]).duplicated()]
    notes.append(
        f"{len(repeated):,} of {len(positions):,} rows repeat an earlier one in every column that is used: "
        f"{name_rows(frame, repeated)}. A row and its copies are kept in one fold, and count as one piece of evidence."
    )
    return copies


def _read(frame: pd.DataFrame, name: str, as_factor: bool = False) -> pd.Series:
    """Floats or a Categorical, which "factor(name)" also asks for. Dates become days since the earliest."""
    if name not in frame.columns and (wrapped := re.fullmatch(r"factor\((.+)\)", str(name).strip())):
        name, as_factor = wrapped[1], True
    name = find_column(frame, name)
    if not as_factor and holds_times(frame[name]):
        return pd.Series(parse_times(frame, name).checked(frame, name).values / 24, name=name)
    check_labels(frame, name, may_be_numbers=not as_factor)
    values = read_columns(frame, [name], numeric=())[name]
    return pd.Series(as_labels(values), name=name) if as_factor else values


def _read_outcome(frame: pd.DataFrame, name: str, notes: list[str]) -> pd.Series:
    if np.isnan(parse_numbers(frame, name).values).all():
        labels = _read(frame, name, as_factor=True).cat.remove_unused_categories()
        if 1 <= len(levels := labels.cat.categories) <= 2:
            notes.append(f"In column {name!r}, {quote(levels[-1])} counts as 1 and {quote(levels[0])} as 0.")
            return labels.cat.codes.astype(float).where(labels.notna()).rename(name)
    return pd.Series(read_numbers(frame, name), name=name)


def _ordered_rows(frame: pd.DataFrame, columns: Sequence[pd.Series], notes: list[str]) -> np.ndarray:
    """The complete rows. Sorting by content, with the columns in order of name, makes one seed give one result."""
    if empty := [column.name for column in columns if column.isna().all()]:
        raise DataError(t"Column {empty[0]!r} of {name_source(frame)} has no values.")
    table = pd.DataFrame({column.name: column.array for column in columns}, frame.index)
    table.attrs = read_columns(frame, [], ()).attrs  # so that a note can name lines of the file
    trust_lines(table)
    kept, left_out = complete_positions(table)
    notes += left_out
    return kept[canonical_order(table[sorted(table, key=str, reverse=True)].iloc[kept])]


def _column(cells: pd.Series, rows: np.ndarray) -> Column:
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return Column(cells.name, cells.to_numpy(dtype=float)[rows])
    used, codes = np.unique(cells.array.codes[rows], return_inverse=True)
    return Column(cells.name, codes, tuple(cells.array.categories[used]))


def _check_sources(frame: pd.DataFrame, source: Column, positions: np.ndarray) -> None:
    counts, where = np.bincount(source.values), t"Column {source.name!r} of {name_source(frame)}"
    rarest = counts.argmin()
    if len(counts) == 1:
        among = " among the rows with no gaps" if len(positions) < len(frame) else ""
        raise DataError(
            t"{where} has only one source{among}, {quote(source.levels[0])}. A comparison needs two."
        )
    if len(counts) > 2:
        listed = [f"{quote(source.levels[i])} ({counts[i]:,})" for i in commonest(source.values, 6)]
        raise DataError(
            t"{where} has {len(counts):,} sources, and a comparison takes two: "
            t"{join_words(listed, total=len(counts))}. "
            t"The rarest is at {name_rows(frame, np.sort(positions[source.values == rarest]))}. "
            t"Correct any misspelling, or keep the rows of two sources."
        )
    if counts[rarest] < FEWEST_ROWS:
        raise DataError(
            t"{where} has {counted(counts[rarest], 'usable row')} from {quote(source.levels[rarest])}. "
            t"Each source needs at least {FEWEST_ROWS}."
        )


def _check_overlap(covariate: Column, source: Column) -> None:
    first, second = (covariate.values[source.values == code] for code in (0, 1))
    if covariate.levels and covariate.fixes(source):
        how = "none of its labels occurs in both"
    elif not covariate.levels and (first.max() < second.min() or second.max() < first.min()):
        how = " and ".join(
            f"from {values.min():g} to {values.max():g} in {quote(level)}"
            for values, level in zip((first, second), source.levels, strict=True)
        )
        how = f"it runs {how}"
    else:
        return
    raise DataError(
        f"The sources do not overlap in column {covariate.name!r}: {how}. Its effect cannot be told from theirs. "
        "Add rows that are alike in both sources or, if it does not affect the outcome, leave it out."
    )


def _check_clusters(cluster: Column, source: Column) -> None:
    for code, level in enumerate(source.levels):
        if (count := len(np.unique(cluster.values[source.values == code]))) < FEWEST_CLUSTERS:
            raise DataError(
                t"Source {quote(level)} has {counted(count, 'cluster')} in column {cluster.name!r}, and clustered "
                t"errors need at least {FEWEST_CLUSTERS}. Name so few groups in {Option('given')} instead."
            )
