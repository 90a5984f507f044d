"""Which of a laboratory's results are inflows and which are outflows, in a table that is side by side or long."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows
from tailwright.data.columns.dates import span_notes
from tailwright.data.columns.parsing import distinct_texts
from tailwright.data.lab.cells import fold
from tailwright.data.lab.dates import as_stamps, read_dates
from tailwright.data.lab.qualifiers import ResultColumn
from tailwright.data.lab.rows import holds, refuse, rows_labelled
from tailwright.data.lab.sheet import LabSheet
from tailwright.data.lab.units import rate_in_heading
from tailwright.errors import DataError, Option
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns, read_numbers
from tailwright.models.river.case import SIDES
from tailwright.models.river.doubts import refuse_mixtures, refuse_ties
from tailwright.naming import name_source, quote_all

if TYPE_CHECKING:
    from tailwright.models.river.model import River

MAX_READINGS = 50_000


class RiverTable:
    """Making one refuses the faults of the whole table, and `readings` those of a group of its rows."""

    def __init__(self, frame: pd.DataFrame, model: River) -> None:
        self.frame, self.model, self.stations = frame, model, None
        labels = model.inflow, model.outflow
        if model.result is None:
            names = [_wide_column(frame, label) for label in labels]
            # Of two stacked files, each row belongs to one side.
            rows: list[Any] = [
                ~holds(frame["side"], other) if "side" in frame else True for other in SIDES[::-1]
            ]
        else:
            names = [find_column(frame, model.result)] * 2
            self.stations = find_column(frame, model.side) if model.side else _station_column(frame, *labels)
            rows = [rows_labelled(frame, self.stations, label) for label in labels]
        columns = list(
            map(ResultColumn, names, _pair(model.qualifier), _pair(model.detection_limit), rows, strict=True)
        )
        used = [self.stations, model.time, model.series, model.event, *model.covariates]
        self.sheet = LabSheet(
            frame,
            columns,
            used=used,
            codes=model.codes,
            zeros=model.zeros,
            unit=model.unit,
            positive=model.log,
        )
        named = [find_column(frame, name) for name in (*_pair(model.flow), *model.replicates) if name]
        self.others = [name for name in self.sheet.unread() if name not in named]
        self.flows = _flows(frame, _pair(model.flow)) if model.flow else None
        roles = {"series": model.series, "event": model.event}
        self.labels = {role: _labels(frame, name) for role, name in roles.items() if name}
        self.dates = None if model.time is None else read_dates(frame, model.time)

    def readings(self, rows: np.ndarray) -> tuple[pd.DataFrame, list[str]]:
        """What `LabSheet.check` gives, with `outflow` and any `time`, `flow`, `series` and `event`."""
        frame, series, notes = self.frame, self.model.series, list(self.sheet.notes)
        readings = self.sheet.select(rows)
        row, side = readings["row"].to_numpy(), readings["column"].to_numpy()
        readings = readings.assign(outflow=side == 1, **{role: own[row] for role, own in self.labels.items()})
        if len(readings) > MAX_READINGS:
            raise DataError(
                f"There are {len(readings):,} readings, and the limit is {MAX_READINGS:,}. Fit them in parts."
            )
        if len(others := np.setdiff1d(rows, row)):
            labels = quote_all(distinct_texts(frame[self.stations].iloc[others])[0])
            notes.append(f"Rows of other stations ({labels}) were left out: {name_rows(frame, others)}.")
        if self.dates:
            readings["time"] = self.dates.values[row]
        refuse_mixtures(frame, readings, self.others)
        readings, on_results = self.sheet.check(readings, "series" if series else None)
        refuse_ties(frame, readings, self.others, self.model.codes)
        notes += on_results
        present = readings["value"].notna().to_numpy()
        for number, name in enumerate(SIDES):
            if number not in side[present]:
                raise DataError(f"There is no {name} result.")
        if missing := np.count_nonzero(~present):
            notes.append(f"{missing:,} of {len(row):,} results are missing. Samples with one side are kept.")
        if series:
            refuse(frame, row[present & readings["series"].isna()], f"{series!r} is empty", "Fill it in.")
        if self.dates:
            self.dates.require(row[present])
            if self.dates.dated and frame[find_column(frame, self.dates.column)].dtype.kind in "iuf":
                notes += span_notes(
                    "The dates, typed as numbers,", as_stamps(self.dates.values[row[present]])
                )
        if self.flows is not None:
            readings["flow"] = self.flows[side, row]
        return readings, notes


def _pair(option: Any) -> tuple[Any, ...]:
    return option if isinstance(option, tuple) else (option, option)


def _labels(frame: pd.DataFrame, name: str) -> pd.Categorical:
    check_labels(frame, name, may_be_numbers=False)
    return as_labels(read_columns(frame, [name], ())[name])


def _flows(frame: pd.DataFrame, names: tuple[str, ...]) -> np.ndarray:
    into, out = (rate_in_heading(frame, find_column(frame, name)) for name in names)
    if into and out and fold(into) != fold(out):
        raise DataError(f"The flows are in {into} and in {out}. Convert them to one unit.")
    return np.array([read_numbers(frame, name) for name in names])


def _columns_holding(frame: pd.DataFrame, *labels: str) -> list[str]:
    worded = frame.select_dtypes(exclude="number")
    return [column for column in worded if all(holds(frame[column], label).any() for label in labels)]


def _wide_column(frame: pd.DataFrame, name: str) -> str:
    try:
        return find_column(frame, name)
    except DataError as error:
        if found := _columns_holding(frame, name):
            raise DataError(
                t"{name!r} is a label in column {found[0]!r} of {name_source(frame)}, so the table is long. "
                t"Name its column of concentrations with {Option('result')}."
            ) from error
        raise


def _station_column(frame: pd.DataFrame, inflow: str, outflow: str) -> str:
    if len(found := _columns_holding(frame, inflow, outflow)) != 1:
        raise DataError(
            t"{len(found) or 'No'} columns of {name_source(frame)} hold both {inflow!r} and {outflow!r}. "
            t"Name the column of stations with {Option('side')}, and its two labels with {Option('inflow')} "
            t"and {Option('outflow')}."
        )
    return found[0]
