"""A laboratory's sheet as checked results: each a value in one unit, measured or censored at that value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import distinct_texts
from tailwright.data.lab.qualifiers import QualifierColumns, ResultColumn
from tailwright.data.lab.results import name_results, read_results, refuse
from tailwright.data.lab.units import conversion
from tailwright.errors import Option
from tailwright.naming import join_words, quote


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
        beside = QualifierColumns(self.frame, self.columns, self.used)
        qualifiers, self.notes = beside.qualifiers(self.codes)
        self._read = [
            read_results(beside, column, qualifier, self.codes, self.unit).assign(column=number)
            for number, (column, qualifier) in enumerate(zip(self.columns, qualifiers, strict=True))
        ]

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
            fault = f"Column {column!r} holds {join_words(list(map(quote, texts)))}"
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
        taken, where = (
            self.zeros.replace("nondetect", "non-detects"),
            name_results(self.frame, results["row"][zero]),
        )
        return [f"Results of zero or less were taken as {taken}: {where}."]

    def _settle_limits(self, results: pd.DataFrame) -> list[str]:
        below, above = results["meaning"] == "nondetect", results["meaning"] == "above"
        from_record = below & ~(results["value"] > 0)
        results.loc[from_record, "value"] = results["limit"]
        results.loc[from_record, "unit"] = results["limit_unit"]
        rows = results["row"][~(results["value"] > 0)]
        remedy = (
            t"Write it in the cell, as in <0.05, or give {Option('detection_limit')} a column or a number."
        )
        refuse(self.frame, rows[below], "A non-detect has no limit", remedy)
        fault = "A result above the range has no limit"
        refuse(self.frame, rows[above], fault, "Write it in the cell, as in >2419.6.")
        results.loc[results["meaning"] == "missing", "value"] = np.nan
        results["censor"] = above.astype(np.int8) - below
        sources = results["limit_column"][from_record].value_counts().drop("", errors="ignore")
        return [
            f"Column {name!r} gave the limit of {count:,} non-detects." for name, count in sources.items()
        ]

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
