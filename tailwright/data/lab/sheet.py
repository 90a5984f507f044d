"""A laboratory's sheet as checked results: each a value in one unit, measured or censored at that value."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column
from tailwright.data.columns.labels import as_text
from tailwright.data.columns.parsing import MISSING_SPELLINGS, distinct_texts
from tailwright.data.lab.cells import LIMIT_NAMES, read_cells, read_qualifiers
from tailwright.data.lab.qualifiers import UNITS, QualifierColumns, ResultColumn, bare
from tailwright.data.lab.rows import name_results, refuse
from tailwright.data.lab.units import conversion
from tailwright.errors import DataError, Option
from tailwright.naming import quote_all

CENSORED = ("nondetect", "above")


@dataclass
class LabSheet:
    """Making one reads every cell, and refuses a fault of the whole table. `check` refuses those of some rows.

    Its `notes` hold for every row, and come before those of `check`:

        sheet = LabSheet(frame, [ResultColumn("lead")], used=["well", "date"], zeros="missing")
        results, notes = sheet.check(sheet.select(np.arange(len(frame))))
    """

    frame: pd.DataFrame
    columns: Sequence[ResultColumn]
    _: KW_ONLY
    used: Sequence[str | None] = ()  # columns that have another part, and so hold no qualifiers or limits
    codes: Mapping[str, str] = field(default_factory=dict)  # which of MEANINGS other tokens have
    zeros: str | None = None  # what results of zero or less are: "nondetect" or "missing"
    unit: str | None = None  # to convert to
    positive: bool = True  # whether results must be, as for logarithms

    def __post_init__(self) -> None:
        self._beside = QualifierColumns(self.frame, self.columns, self.used)
        self._qualifiers, self.notes = self._beside.qualifiers(self.codes)
        self._read = [self._read_column(*pair) for pair in enumerate(self._qualifiers)]

    def unread(self) -> list[str]:
        """The columns that have no part: neither `used`, nor results, qualifiers, limits or units."""
        read = {*self._qualifiers, *(name for own in self._read for name in own["limit_column"].unique())}
        return [name for name in self._beside.free if name not in read and not re.search(UNITS, bare(name))]

    def select(self, rows: np.ndarray) -> pd.DataFrame:
        """The unchecked results at these positions, each with its `row` and the number of its `column`."""
        results = pd.concat([read.iloc[rows] for read in self._read])
        return results[results["belongs"]].reset_index(drop=True)

    def check(self, selected: pd.DataFrame, within: str | None = None) -> tuple[pd.DataFrame, list[str]]:
        """The results with `value` (NaN if missing), `unit` and `censor` (−1 below it, 1 above), and notes.

        `within` is a column that was added to `selected`, each of whose labels may have its own unit.
        """
        results = selected.copy()
        self._refuse_unknown(results)
        notes = self._settle_zeros(results) + self._settle_limits(results)
        present = results[results["value"].notna()]
        for _, own in present.groupby(within, observed=True) if within else [("", present)]:
            notes += self._convert_units(results, own)
        return results, notes

    def _read_column(self, number: int, qualifier: str | None) -> pd.DataFrame:
        """For each row: `value`, `meaning` and `unit`; any limit on record; and the column of any `unknown` text."""
        column, _, detection_limit, belongs = self.columns[number]
        given = self.frame[column]
        meaningful = (code for code, sense in self.codes.items() if sense != "missing")
        lost = [code for code in meaningful if code.strip().casefold() in MISSING_SPELLINGS]
        if lost and "source" in self.frame.attrs and given.isna().any() and not given.isin(lost).any():
            raise DataError(
                f"{lost[0]!r} was read as an empty cell. Keep it with read_table(..., text={column!r})."
            )
        flags = set(as_text(self.frame[qualifier])) if qualifier else set()  # A flag of 2 is no result of 2.
        own = {code: sense for code, sense in self.codes.items() if not (code.isdigit() and code in flags)}
        cells = read_cells(given, own)
        meaning, unknown = cells.meaning, np.full(len(given), None)
        unknown[meaning == "unknown"] = column
        if qualifier:
            flag = read_qualifiers(self.frame[qualifier], self.codes)
            conflicting = (flag != meaning) & np.isin(flag, CENSORED) & np.isin(meaning, CENSORED)
            unknown[(flag == "unknown") | conflicting] = qualifier
            meaning = np.where(flag == "measured", meaning, flag)
        unit = np.where(cells.unit != "", cells.unit, self._beside.units(column))
        limit, limit_unit, source = self._limits(column, detection_limit, cells.word)
        limit_unit = np.where(limit_unit != "", limit_unit, unit)
        # A flagged result may hold half the limit. One that is above the limit on record is a reporting limit.
        flagged = (cells.meaning != "nondetect") & (meaning == "nondetect") & (source != "")
        value = np.where(flagged & (limit > cells.number) & (limit_unit == unit), np.nan, cells.number)
        read = pd.DataFrame({"value": value, "meaning": meaning, "unit": unit, "unknown": unknown})
        read = read.assign(limit=limit, limit_unit=limit_unit, limit_column=source)
        return read.assign(row=read.index, column=number, belongs=belongs)

    def _limits(self, column: str, given: Any, words: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's limit on record, with its unit and the column that it came from."""
        limit, (unit, source) = np.full(len(words), np.nan), np.full((2, len(words)), "", dtype=object)
        if isinstance(given, Real):
            limit[:], unit[:] = given, self.unit or ""
            return limit, unit, source
        names = [find_column(self.frame, given)] if given else self._beside.limits(column)
        naming = [word for word in set(words) if word[:1] == "<" and word[1:] in LIMIT_NAMES]
        for name in names:
            # `<LOQ` names its own limit. A plain ND takes the only one that there is.
            rows = np.isin(words, [word for word in naming if given or word[1:] in bare(name)])
            rows |= ~np.isin(words, naming) & (len(names) == 1)
            cells = read_cells(self.frame[name], {})
            limit[rows], source[rows] = cells.number[rows], name
            unit[rows] = np.where(cells.unit != "", cells.unit, self._beside.units(name, is_limit=True))[rows]
        return limit, unit, source

    def _refuse_unknown(self, results: pd.DataFrame) -> None:
        for column, own in results.groupby("unknown"):
            texts = list(distinct_texts(self.frame[column].iloc[own["row"]])[0])
            first = texts[0]
            codes = Option(
                "codes", python=f'codes={{{first!r}: "missing"}}', flag=f'--codes "{first}=missing"'
            )
            remedy = t"Correct it, or say what it means, as in {codes}. "
            remedy += t"The meanings are measured, nondetect, above and missing."
            if re.fullmatch(r"\D*\d+,\d{3}", first):
                remedy = t"Its comma may mark decimals or thousands. Write the number with a point, or with no comma."
            fault = f"Column {column!r} holds {quote_all(texts)}"
            refuse(self.frame, own["row"], fault, t"That is no known result. {remedy}")

    def _settle_zeros(self, results: pd.DataFrame) -> list[str]:
        zero = (results["meaning"] == "measured") & (results["value"] <= 0)
        if self.zeros is None and self.positive:
            choices = t"{Option('zeros', 'nondetect')} or {Option('zeros', 'missing')}"
            remedy = t"Logarithms need positive results. Say what these are, with {choices}."
            refuse(self.frame, results["row"][zero], "A result is zero or negative", remedy)
        if self.zeros is None or not zero.any():
            return []
        results.loc[zero, ["meaning", "value"]] = self.zeros, np.nan
        where = name_results(self.frame, results["row"][zero])
        return [
            f"Results of zero or less were taken as {self.zeros.replace('nondetect', 'non-detects')}: {where}."
        ]

    def _settle_limits(self, results: pd.DataFrame) -> list[str]:
        below, above, missing = (results["meaning"].to_numpy() == sense for sense in (*CENSORED, "missing"))
        from_record = below & ~(results["value"].to_numpy() > 0)
        value = np.select([missing, from_record], [np.nan, results["limit"]], results["value"])
        results["value"], results["censor"] = value, above.astype(np.int8) - below
        results["unit"] = np.where(from_record, results["limit_unit"], results["unit"])
        rows, lacks_limit = results["row"].to_numpy(), ~(value > 0)
        remedy = (
            t"Write it in the cell, as in <0.05, or give {Option('detection_limit')} a column or a number."
        )
        refuse(self.frame, rows[below & lacks_limit], "A non-detect has no limit", remedy)
        fault = "A result above the range has no limit"
        refuse(self.frame, rows[above & lacks_limit], fault, "Write it in the cell, as in >2419.6.")
        sources = Counter(filter(None, results["limit_column"][from_record])).most_common()
        return [f"Column {name!r} gave the limit of {count:,} non-detects." for name, count in sources]

    def _convert_units(self, results: pd.DataFrame, own: pd.DataFrame) -> list[str]:
        stated, notes = own[own["unit"] != ""], []
        counts = stated["unit"].value_counts().sort_index()
        target = self.unit or (counts.idxmax() if len(counts) else "")
        if len(stated) < len(own) / 2 and not self.unit:
            fault = f"Most results state no unit, but {target} is stated"
            refuse(self.frame, stated["row"], fault, t"Give the unit of the others with {Option('unit')}.")
        for unit, rows in stated.groupby("unit")["row"]:
            if (factor := conversion(unit, target)) is None:
                refuse(self.frame, rows, f"The unit is {unit!r}", f"It cannot be converted to {target!r}.")
            elif not np.isclose(factor, 1):
                if not self.unit:
                    fault = f"The units are mixed: most results are in {target}, but {unit} is used"
                    refuse(self.frame, rows, fault, t"To convert them, give {Option('unit', target)}.")
                results.loc[rows.index, "value"] *= factor
                notes.append(f"Results in {unit} were converted to {target}: {len(rows):,}.")
        results.loc[own.index, "unit"] = target
        return notes
