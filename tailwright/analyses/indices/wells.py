"""From a long table to each plate's signals, as an array of wells and reads."""

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from tailwright.data.columns import find_column, name_rows, parse_readings, parse_times
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import as_text, column_like
from tailwright.data.plates.controls import marks_controls, split_controls
from tailwright.errors import DataError
from tailwright.naming import join_words, name_source, quoted_option


@dataclass(frozen=True)
class Plate:
    name: Any
    times: np.ndarray
    signal: np.ndarray  # well, read
    members: np.ndarray  # each well's place in `substrates`
    substrates: np.ndarray
    classes: np.ndarray  # of each substrate
    controls: np.ndarray  # well, read: the signals of those that do not look wrong


def arrange_plates(
    data: pd.DataFrame,
    controls: str | list[str] | None,
    columns: CurveColumns,
    substrate: str,
    substrate_class: str | None,
    saturation: float | None,
) -> tuple[list[Plate], pd.DataFrame, list[str]]:
    """The plates, a table of the columns that have one value on each, and notes. The response may be left empty."""
    if not column_like(data, substrate):
        raise DataError(
            t"There is no column {substrate!r} in {name_source(data)} to say which wells are replicates. Read the "
            t"plates with a layout, or name the column; if no wells are, give substrate={columns.well!r}."
        )
    substrate = find_column(data, substrate)
    group = find_column(data, substrate_class) if substrate_class else column_like(data, "substrate_class")
    samples, blanks, response, remarks = data, data[:0], "signal", []
    if controls is None and columns.response in ("", "signal") and {"signal", "saturated"} <= set(data):
        saturation = None
        remarks = ["Controls were subtracted beforehand, so the indices' intervals leave out their noise."]
    elif controls is not None or marks_controls(data):
        raw = replace(columns, response=columns.response or "reading")
        samples, blanks, _ = split_controls(data, controls, raw, saturation)
        blanks, saturation = blanks[~blanks["odd"]], None  # the limit was one of readings, and not of signals
    else:
        response = columns.response or column_like(data, "signal") or "reading"
        remarks = ["No control wells were named, so the indices are of the readings as they are."]
    notes = [*samples.attrs.get("notes", ()), *remarks]
    time, response, well, column = astuple(replace(columns, response=response).found_in(samples))
    every = pd.concat([samples, blanks]) if len(blanks) else samples
    if every.empty:
        raise DataError("The table has no rows.")
    names = every[column].to_numpy(object) if column else np.full(len(every), "plate", object)
    if pd.isna(names).any():
        raise DataError(
            t"{column!r} is empty in {name_rows(every, pd.isna(names))}. Fill it in or remove them."
        )
    groups = pd.Series(names).groupby(names, sort=False).indices
    times = parse_times(every, time, list(groups.values())).checked(every, time)
    signal = parse_readings(every, response, saturation).checked(every, response)
    table = pd.DataFrame(
        {
            "time": times.values,
            "signal": signal.values,
            "well": as_text(every[well]).to_numpy(),
            "substrate": as_text(every[substrate]).to_numpy(),
            "group": as_text(every[group]).to_numpy() if group else "",
            "control": np.arange(len(every)) >= len(samples),
        }
    )
    if (unnamed := (table["substrate"] == "") & ~table["control"]).any():
        notes.append(
            f"Left out of the indices for having no {substrate}: {join_words(list(table['well'][unnamed].unique()))}."
        )
    marked = samples["saturated"].sum() if is_bool_dtype(samples.get("saturated")) else 0
    if count := max(int(marked), int(signal.saturated.sum())):
        notes.append(f"Saturated readings, which the indices take at their limit: {count:,}.")
    usable = (~unnamed & table["time"].notna() & table["signal"].notna()).to_numpy()
    plates = [_plate(name, table.iloc[rows[usable[rows]]], every) for name, rows in groups.items()]
    most = max(len(each.substrates) for each in plates)
    if partial := join_words([str(each.name) for each in plates if _lacks_substrates(each, most)]):
        notes.append(f"On plate {partial}, some reads lack a substrate, and their indices are of the rest.")
    by_plate = samples.reset_index(drop=True).groupby(names[: len(samples)], sort=False)
    constant = [
        name
        for name, count in by_plate.nunique().max().items()
        if count <= 1 and name not in (column, "plate")
    ]
    labels = by_plate[constant].first().reindex(list(groups)).rename_axis("plate").reset_index()
    labels.attrs = {}
    return plates, labels, notes


def _lacks_substrates(plate: Plate, expected: int) -> bool:
    return any(np.isnan(plate.signal[plate.members == m]).all(axis=0).any() for m in range(expected))


def _plate(name: Any, rows: pd.DataFrame, source: pd.DataFrame) -> Plate:
    if rows["control"].all():
        raise DataError(f"Plate {name} has no reading of a substrate. Leave the plate out.")
    if (repeated := rows.duplicated(["well", "time"], keep=False)).any():
        where = name_rows(source, rows.index[repeated])
        raise DataError(
            t"Plate {name} has more than one reading of a well at one time ({where}). "
            t"Name the column of plates, as in {quoted_option('plate', 'tray')}."
        )
    places, labels = pd.factorize(rows["well"], sort=True)
    time, reads = rows["time"].to_numpy(), np.bincount(places)
    times = np.unique(time)
    if len(times) > 1.5 * reads.max():
        # The wells were read one after another, so each joins the nearest read of one well.
        times = np.sort(time[places == reads.argmax()])
    cell = places * len(times) + np.searchsorted((times[1:] + times[:-1]) / 2, time)
    sums, counts = (np.bincount(cell, w, len(labels) * len(times)) for w in (rows["signal"].to_numpy(), None))
    signal = (sums / np.where(counts, counts, np.nan)).reshape(len(labels), -1)
    wells = rows.groupby(places)[["substrate", "group", "control"]].max()
    sample = ~wells["control"].to_numpy(bool)
    members, substrates = pd.factorize(wells["substrate"][sample], sort=True)
    classes = wells[sample].groupby(members)["group"].max().to_numpy(object)
    return Plate(name, times, signal[sample], members, substrates.to_numpy(object), classes, signal[~sample])
