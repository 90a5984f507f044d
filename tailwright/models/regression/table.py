"""A user's frame as the columns that a regression reads, with its response as it was typed."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.data.columns.percentages import without_percent_signs
from tailwright.data.lab.intervals import COVER_SCALES, read_classes, read_ranges
from tailwright.data.lab.qualifiers import ResultColumn
from tailwright.data.lab.sheet import LabSheet
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.dates import holds_dates, read_times, with_years
from tailwright.models.parts.formulas.rows import columns_of, read_table_for
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns, read_numbers
from tailwright.models.regression.case import SE, TIME
from tailwright.naming import join_words

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

HOW_TO_DECLARE = t"If these are percentages, say so with {Option('percent', True, flag='--percent')}."
YES, NO = ("true", "yes", "y"), ("false", "no", "n")


def offset_columns(model: Regression) -> list[str]:
    return list(dict.fromkeys(c for own in model.formulas.values() for v in own.offsets for c in v.columns))


def trial_columns(model: Regression) -> list[str]:
    failures = model.formulas["location"].failures
    return [model.trials] if model.trials else failures.columns if failures else []


class RegressionTable:
    """Making one refuses a fault of the whole table. `select` refuses those of some rows."""

    def __init__(self, model: Regression, frame: pd.DataFrame) -> None:
        self.model, self.given, formulas = model, frame, list(model.formulas.values())
        self.name, series = model.response.columns[0], [own.text for own in model.series]
        predictors, groups = columns_of(formulas)
        numbers = [*offset_columns(model), *trial_columns(model)]
        self.used = [*predictors, *groups, *numbers, *series, *filter(None, [model.time, model.se])]
        calculated = {
            c for own in formulas for v in own.predictors if not v.is_factor_call for c in v.columns
        }
        self.dated = [name for name in predictors if name in calculated and holds_dates(frame, name)]
        frame = with_years(frame, self.dated)
        self._read_response(frame, find_column(frame, self.name))
        if model.responses:
            check_labels(frame, model.responses, may_be_numbers=False)
            labels = read_columns(frame, [model.responses], ())[model.responses]
            frame[find_column(frame, model.responses)] = as_labels(labels)

        table = read_table_for(frame, formulas, model.response, numbers)
        for name in (name for name in series if name not in table):
            check_labels(frame, name, may_be_numbers=False)
            table[name] = read_columns(frame, [name], ())[name]
        if model.se:
            table[SE] = read_numbers(frame, model.se)
        self.time_unit = ""
        if model.time:
            table[TIME], self.time_unit = read_times(self.given, model.time)
        # Rows are sorted by their columns, so these come first.
        first = [*series, *[TIME] * bool(model.time), *filter(None, [model.responses])]
        self.table = table[list(dict.fromkeys([*first, *table]))]

    def _read_response(self, frame: pd.DataFrame, column: str) -> None:
        """Leave plain numbers in the frame's column. Ranges and the laboratory's sheet say the rest."""
        model, describes = self.model, self.model.distribution.describes
        self.sheet: LabSheet | None = None
        if classes := model.cover_classes:
            is_named = isinstance(classes, str)
            self.ranges = read_classes(frame, column, COVER_SCALES[classes] if is_named else classes)
            if is_named and describes == "proportions" and self.name == model.response.text:
                self.ranges *= model.top / 100
            frame[column] = np.where(np.isnan(self.ranges[:, 0]), np.nan, 0)
            return
        if describes == "successes":
            frame[column] = _as_successes(frame[column])
        self.ranges = read_ranges(frame, column)
        frame[column], signed = without_percent_signs(frame[column], model.percent)
        if signed.any() and describes == "proportions" and not model.percent:
            raise DataError(t"{column} has per cent signs, at {name_rows(frame, signed)}. {HOW_TO_DECLARE}")
        is_typed = frame[column].dtype.kind == "O" or model.qualifier or model.codes
        if describes == "values" or (is_typed and describes != "successes"):
            typed, is_range = frame.copy(deep=False), ~np.isnan(self.ranges[:, 0])
            if is_range.any() or frame[column].dtype.kind == "b":
                typed[column] = frame[column].astype(object if is_range.any() else float).mask(is_range, 0)
            results = [ResultColumn(column, model.qualifier, model.detection_limit)]
            options = {
                "used": [*self.used, *model.response.columns],
                "codes": model.codes,
                "unit": model.unit,
            }
            self.sheet = LabSheet(typed, results, positive=False, **options)  # type: ignore[arg-type]
            frame[column] = 0.0

    def select(self, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, list[str]]:
        """Those rows; the two ends of each one's response, as typed; and notes."""
        table = self.table.iloc[positions].copy()
        notes: list[str] = []
        values = table[self.name].to_numpy()
        ends = np.column_stack([values, values])
        if self.sheet:
            selected, within = self.sheet.select(positions), self.model.responses and "response"
            if within:
                selected[within] = table[self.model.responses].array
            results, notes = self.sheet.check(selected, within)
            values, censor = results["value"].to_numpy(), results["censor"].to_numpy()
            ends = np.column_stack(
                [np.where(censor < 0, -np.inf, values), np.where(censor > 0, np.inf, values)]
            )
            notes = [*self.sheet.notes, *notes]
        ranges = self.ranges[positions]
        ends = np.where(np.isnan(ranges), ends, ranges)
        table[self.name] = np.where(np.isinf(ends[:, 0]), ends[:, 1], ends[:, 0])
        return table, ends, notes

    def shown_as(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the model's own columns under the names of the user's that they came from."""
        names = {TIME: self.model.time, SE: self.model.se}
        return table.drop(columns=[own for own, name in names.items() if name in table]).rename(columns=names)


def _as_successes(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind != "O":
        return cells
    texts = cells.astype("str").str.strip().str.casefold()
    if (is_censored := texts.str.match("[<>≤≥]", na=False)).any():
        raise DataError(
            f"Successes cannot be censored, as in {join_words(list(cells[is_censored].unique()))}."
        )
    return texts.mask(texts.isin(YES), "1").mask(texts.isin(NO), "0")
