"""A laboratory's table, side by side or long, as a frame with a row for each reading."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns import find_column, name_rows, unreadable_message
from tailwright.data.columns.parsing import distinct_texts
from tailwright.data.lab.cells import fold, read_qualifiers
from tailwright.data.lab.dates import Dates, read_dates
from tailwright.data.lab.qualifiers import Companions
from tailwright.data.lab.results import for_side, read_results
from tailwright.data.lab.units import conversion
from tailwright.errors import DataError
from tailwright.models.parts.formulas.table import as_labels, check_labels, read_columns, read_numbers
from tailwright.naming import join_words, name_source, quote

if TYPE_CHECKING:
    from tailwright.models.river.model import River

MAX_READINGS = 50_000
SERIES_NAMES = (
    r"(parameter|analyte|compound|pollutant|determinand|characteristic|substance|variable"
    r"|site|plant|bmp)(name|id)?"
)


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    sides: list[pd.DataFrame]  # what `read_results` makes of every row, as an inflow and as an outflow
    side_of_row: np.ndarray | None  # in a long table: 0, 1, or −1 for any other station
    side_column: str | None
    dates: Dates | None
    notes: list[str]


def read_table_for(frame: pd.DataFrame, model: River) -> Table:
    notes: list[str] = []
    side_column, side_of_row = None, None
    if model.result is None:
        columns = [_wide_column(frame, name) for name in (model.inflow, model.outflow)]
    else:
        columns = [find_column(frame, model.result)] * 2
        side_column = find_column(frame, model.side) if model.side else _side_column(frame, model)
        side_of_row = _sides(frame, side_column, model)
    found = Companions(
        frame, model, [*columns, side_column, model.time, model.series, model.event, *model.covariates]
    )
    qualifiers = _qualifiers(found, columns, notes)
    sides = [read_results(found, columns[side], side, qualifiers[side]) for side in (0, 1)]
    _check_flow_units(frame, model)
    for side, results in enumerate(sides):
        results["row"], results["outflow"] = np.arange(len(frame)), bool(side)
        if not model.result and "side" in frame:
            results.loc[holds(frame["side"], ("outflow", "inflow")[side]), "meaning"] = "elsewhere"
        if model.flow:
            results["flow"] = read_numbers(frame, for_side(model.flow, side))
    for role, name in (("series", model.series), ("event", model.event)):
        if name:
            check_labels(frame, name, may_be_numbers=False)
            labels = as_labels(read_columns(frame, [name], ())[name])
            sides = [results.assign(**{role: labels}) for results in sides]
    dates = None if model.time is None else read_dates(frame, find_column(frame, model.time))
    return Table(frame, sides, side_of_row, side_column, dates, list(dict.fromkeys(notes)))


def _qualifiers(found: Companions, columns: list[str], notes: list[str]) -> list[str | None]:
    frame, model, names = found.frame, found.model, []
    for side, column in enumerate(columns):
        given = for_side(model.qualifier, side)
        names.append(
            found.qualifier(column) if given is None else find_column(frame, given) if given else None
        )
        notes += [f"Column {names[-1]!r} was read as qualifiers."] * bool(names[-1] and given is None)
    if model.qualifier is None:
        found.refuse_unread_flags(names)
    # Two stacked files can share a column of flags, since each row then belongs to one side.
    shared = names[0] if names[0] == names[1] and not model.result and "side" not in frame else None
    if shared and (read_qualifiers(frame[shared], model.codes) != "measured").any():
        raise DataError(
            f"Column {shared!r} flags rows that hold both sides, and could mean either. "
            "Give qualifier= a column for each side, or qualifier=False to ignore it."
        )
    return names


def _check_flow_units(frame: pd.DataFrame, model: River) -> None:
    if isinstance(model.flow, tuple):
        names = [find_column(frame, name) for name in model.flow]
        stated = [
            frame.attrs.get("units", {}).get(name) or "".join(re.findall(r"[(\[](.*/.*)[)\]]", str(name)))
            for name in names
        ]
        if all(stated) and fold(stated[0]) != fold(stated[1]):
            raise DataError(f"The flows are in {stated[0]} and in {stated[1]}. Convert them to one unit.")


def holds(cells: pd.Series, label: str) -> np.ndarray:
    texts, rows = distinct_texts(cells)
    return (texts.str.casefold().str.removesuffix(".0") == str(label).strip().casefold()).to_numpy()[rows]


def _wide_column(frame: pd.DataFrame, name: str) -> str:
    try:
        return find_column(frame, name)
    except DataError as error:
        for column in frame.select_dtypes(exclude="number"):
            if holds(frame[column], name).any():
                raise DataError(
                    f"{name!r} is a label in column {column!r} of {name_source(frame)}, so the table is long. "
                    "Name its column of concentrations with result=."
                ) from error
        raise


def _side_column(frame: pd.DataFrame, model: River) -> str:
    found = [
        column
        for column in frame.select_dtypes(exclude="number")
        if all(holds(frame[column], label).any() for label in (model.inflow, model.outflow))
    ]
    if len(found) != 1:
        raise DataError(
            f"{len(found) or 'No'} columns of {name_source(frame)} hold both {model.inflow!r} and {model.outflow!r}. "
            "Name the column of stations with side=, and its two labels with inflow= and outflow=."
        )
    return found[0]


def _sides(frame: pd.DataFrame, column: str, model: River) -> np.ndarray:
    sides = np.full(len(frame), -1)
    for side, label in enumerate((model.inflow, model.outflow)):
        if not (rows := holds(frame[column], label)).any():
            present = join_words([quote(text) for text in distinct_texts(frame[column])[0]], most=12)
            raise DataError(f"Column {column!r} never holds {label!r}. Its labels are {present}.")
        sides[rows] = side
    return sides


def readings_of(table: Table, rows: np.ndarray, model: River) -> tuple[pd.DataFrame, list[str]]:
    """These rows' readings, checked, with `time` and `censor`. Missing ones stay, with no `value`."""
    frame, notes = table.frame, list(table.notes)
    own = [rows if table.side_of_row is None else rows[table.side_of_row[rows] == side] for side in (0, 1)]
    readings = pd.concat([results.iloc[chosen] for results, chosen in zip(table.sides, own, strict=True)])
    readings = readings[readings["meaning"] != "elsewhere"].reset_index(drop=True)
    if len(readings) > MAX_READINGS:
        raise DataError(
            f"There are {len(readings):,} readings, and the limit is {MAX_READINGS:,}. Fit them in parts."
        )
    if len(others := np.setdiff1d(rows, readings["row"])):
        labels = [quote(text) for text in distinct_texts(frame[table.side_column].iloc[others])[0]]
        notes.append(
            f"Rows of other stations ({join_words(labels)}) were left out: {name_rows(frame, others)}."
        )
    _refuse_unknown(frame, readings)
    _refuse_mixtures(table, readings, model)
    _settle_limits(frame, readings, model, notes)
    present = readings["value"].notna()
    for side, name in enumerate(("inflow", "outflow")):
        if not (present & (readings["outflow"] == side)).any():
            raise DataError(f"There is no {name} result.")
    if missing := int((~present).sum()):
        notes.append(f"{missing:,} of {len(readings):,} results are missing. Samples with one side are kept.")
    if model.series:
        _refuse(
            frame, readings[present & readings["series"].isna()], f"{model.series!r} is empty", "Fill it in."
        )
    _convert_units(frame, readings, model, notes)
    if table.dates:
        if (bad := readings["row"][table.dates.unreadable[readings["row"]] & present]).size:
            message = unreadable_message(frame, str(model.time), bad.unique())
            raise DataError(
                re.sub(r"as (a number|numbers)\.", "as a date like the others, such as 2024-02-13.", message)
            )
        readings["time"] = table.dates.values[readings["row"]]
        _refuse(frame, readings[present & readings["time"].isna()], f"{model.time!r} is empty", "Fill it in.")
    return readings, notes


def _refuse(frame: pd.DataFrame, readings: pd.DataFrame, fault: str, remedy: str) -> None:
    if len(readings):
        raise DataError(f"{fault} at {_name(frame, readings['row'])}. {remedy}")


def _name(frame: pd.DataFrame, rows: pd.Series) -> str:
    """With samples across a file, many readings share a line."""
    distinct = np.unique(rows)
    return name_rows(frame, distinct[~frame.index[distinct].duplicated()])


def _refuse_unknown(frame: pd.DataFrame, readings: pd.DataFrame) -> None:
    for column, own in readings.groupby("unknown"):
        texts = list(distinct_texts(frame[column].iloc[own["row"]])[0])
        remedy = (
            f'Correct it, or say what it means, as in codes={{{texts[0]!r}: "missing"}}. The meanings are '
        )
        remedy += "measured, nondetect, above and missing."
        if re.fullmatch(r"\D*\d+,\d{3}", texts[0]):
            remedy = (
                "Its comma may mark decimals or thousands. Write the number with a point, or with no comma."
            )
        _refuse(
            frame,
            own,
            f"Column {column!r} holds {join_words(list(map(quote, texts)))}",
            f"That is no known result. {remedy}",
        )


def _refuse_mixtures(table: Table, readings: pd.DataFrame, model: River) -> None:
    """Several pollutants fitted as one would pass for replicates."""
    used = {fold(name) for name in (model.series, model.event, table.side_column, *model.covariates)}
    for column in table.frame.columns:
        if re.fullmatch(SERIES_NAMES, fold(column)) and fold(column) not in used:
            labels = table.frame[column].iloc[readings["row"]].reset_index(drop=True)
            keys = readings[["outflow", *["series"] * bool(model.series)]]
            if (labels.groupby([keys[name] for name in keys], observed=True).nunique() > 1).any():
                listed = join_words([quote(label) for label in labels.dropna().unique()], most=3)
                raise DataError(
                    f"Column {column!r} holds {listed}, which would be mixed. Fit each with by={column!r}, or all "
                    f"together with series={column!r}. If they do belong in one series, rename the column."
                )


def _settle_limits(frame: pd.DataFrame, readings: pd.DataFrame, model: River, notes: list[str]) -> None:
    value, meaning = (
        readings["value"].to_numpy(copy=True),
        readings["meaning"].to_numpy(dtype=object, copy=True),
    )
    zero = (meaning == "measured") & (value <= 0) & (model.log or model.zeros is not None)
    if model.zeros is None:
        remedy = (
            'Logarithms need positive results. Say what these are, with zeros="nondetect" or zeros="missing".'
        )
        _refuse(frame, readings[zero], "A result is zero or negative", remedy)
    elif zero.any():
        meaning[zero], value[zero] = model.zeros, np.nan
        where = _name(frame, readings["row"][zero])
        notes.append(
            f"Results of zero or less were taken as {model.zeros.replace('nondetect', 'non-detects')}: {where}."
        )
    from_record = (meaning == "nondetect") & ~(value > 0)
    value[from_record] = readings["limit"][from_record]
    readings.loc[from_record, "unit"] = readings["limit_unit"]
    for column, count in (
        readings["limit_column"][from_record].value_counts().drop("", errors="ignore").items()
    ):
        notes.append(f"Column {column!r} gave the limit of {count:,} non-detects.")
    remedy = "Write it in the cell, as in <0.05, or give detection_limit= a column or a number."
    _refuse(frame, readings[(meaning == "nondetect") & ~(value > 0)], "A non-detect has no limit", remedy)
    remedy = "Write it in the cell, as in >2419.6."
    _refuse(
        frame, readings[(meaning == "above") & ~(value > 0)], "A result above the range has no limit", remedy
    )
    readings["value"] = np.where(meaning == "missing", np.nan, value)
    readings["censor"] = (meaning == "above").astype(np.int8) - (meaning == "nondetect")


def _convert_units(frame: pd.DataFrame, readings: pd.DataFrame, model: River, notes: list[str]) -> None:
    present = readings[readings["value"].notna()]
    for _, own in present.groupby("series", observed=True) if model.series else [("", present)]:
        counts = own["unit"][own["unit"] != ""].value_counts().sort_index()
        target = model.unit or (counts.idxmax() if len(counts) else "")
        if len(counts) and counts.sum() < len(own) / 2 and not model.unit:
            fault = f"Most results state no unit, but {target} is stated"
            _refuse(frame, own[own["unit"] != ""], fault, "Give the unit of the others with unit=.")
        for unit in counts.index:
            factor, rows = conversion(unit, target), own[own["unit"] == unit]
            if factor is None:
                _refuse(frame, rows, f"The unit is {unit!r}", f"It cannot be converted to {target!r}.")
            elif not np.isclose(factor, 1):
                if not model.unit:
                    fault = f"The units are mixed: most results are in {target}, but {unit} is used"
                    _refuse(frame, rows, fault, f'To convert them, give unit="{target}".')
                readings.loc[rows.index, "value"] *= factor
                notes.append(f"Results in {unit} were converted to {target}: {len(rows):,}.")
        readings.loc[own.index, "unit"] = target
