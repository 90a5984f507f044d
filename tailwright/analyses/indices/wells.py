"""From a long table to each plate's signals, as an array of wells and reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwright.analyses.labels import as_text, column_like
from tailwright.data.columns import find_column, name_rows, parse_readings, parse_times
from tailwright.data.plates.controls import marks_controls, split_controls
from tailwright.errors import DataError
from tailwright.naming import join_words, name_source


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
    response: str | None,
    substrate_class: str | None,
    saturation: float | None,
    *,
    time: str,
    well: str,
    plate: str,
    substrate: str,
) -> tuple[list[Plate], pd.DataFrame, list[str]]:
    """The plates, a table of the columns that have one value on each, and notes."""
    if not column_like(data, substrate):
        raise DataError(
            f"There is no column {substrate!r} in {name_source(data)} to say which wells are replicates. Read the "
            f"plates with a layout, or name the column; if no wells are, give substrate={well!r}."
        )
    time, well, substrate = (find_column(data, name) for name in (time, well, substrate))
    group = find_column(data, substrate_class) if substrate_class else column_like(data, "substrate_class")
    subtracted = (
        controls is None and response in (None, "signal") and {"signal", "saturated"} <= set(data.columns)
    )
    limit = None  # subtracting controls applies it
    if subtracted:
        samples, blanks, response = data, data[:0], "signal"
        remarks = ["Controls were subtracted beforehand, so the indices' intervals leave out their noise."]
    elif controls is not None or marks_controls(data):
        samples, blanks = split_controls(
            data,
            controls,
            time=time,
            response=response or "reading",
            well=well,
            plate=plate,
            saturation=saturation,
        )
        blanks, response, remarks = blanks[~blanks["odd"]], "signal", []
    else:
        samples, blanks, response = (
            data,
            data[:0],
            find_column(data, response or column_like(data, "signal") or "reading"),
        )
        limit, remarks = (
            saturation,
            ["No control wells were named, so the indices are of the readings as they are."],
        )
    notes = [*samples.attrs.get("notes", ()), *remarks]
    column = column_like(data, plate) if plate == "plate" else find_column(data, plate)
    every = pd.concat([samples, blanks]) if len(blanks) else samples
    if every.empty:
        raise DataError("The table has no rows.")
    names = every[column].to_numpy(object) if column else np.full(len(every), "plate", object)
    if pd.isna(names).any():
        raise DataError(
            f"{column!r} is empty in {name_rows(every, pd.isna(names))}. Fill it in or remove them."
        )
    groups = pd.Series(names).groupby(names, sort=False).indices
    times = parse_times(every, time, list(groups.values())).checked(every, time)
    signal = parse_readings(every, response, limit).checked(every, response)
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
    marked = (
        samples["saturated"].sum() if "saturated" in samples and samples["saturated"].dtype == bool else 0
    )
    if count := max(int(marked), int(signal.saturated.sum())):
        notes.append(f"Saturated readings, which the indices take at their limit: {count:,}.")
    usable = (~unnamed & table["time"].notna() & table["signal"].notna()).to_numpy()
    plates = [_plate(name, table.iloc[rows[usable[rows]]], every) for name, rows in groups.items()]
    if partial := [
        str(each.name) for each in plates if _lacks_substrates(each, max(len(p.substrates) for p in plates))
    ]:
        notes.append(
            f"On plate {join_words(partial)}, some reads lack a substrate, and their indices are of the rest."
        )
    by_plate = samples.reset_index(drop=True).groupby(names[: len(samples)], sort=False)
    constant = [
        name for name, most in by_plate.nunique().max().items() if most <= 1 and name not in (column, "plate")
    ]
    facts = by_plate[constant].first().reindex(list(groups)).rename_axis("plate").reset_index()
    facts.attrs = {}
    return plates, facts, notes


def _lacks_substrates(plate: Plate, expected: int) -> bool:
    read = np.array(
        [(~np.isnan(plate.signal[plate.members == m])).any(axis=0) for m in range(len(plate.substrates))]
    )
    return len(read) < expected or not read.all()


def _plate(name: Any, rows: pd.DataFrame, source: pd.DataFrame) -> Plate:
    if rows["control"].all():
        raise DataError(f"Plate {name} has no reading of a substrate. Leave the plate out.")
    if (repeated := rows.duplicated(["well", "time"], keep=False)).any():
        raise DataError(
            f"Plate {name} has more than one reading of a well at one time "
            f"({name_rows(source, rows.index[repeated])}). Name the column of plates, as in plate='tray'."
        )
    places, labels = pd.factorize(rows["well"], sort=True)
    time, reads = rows["time"].to_numpy(), np.bincount(places)
    times = np.unique(time)
    if (
        len(times) > 1.5 * reads.max()
    ):  # wells read one after another: each joins the nearest read of one well
        times = np.sort(time[places == reads.argmax()])
    cell = places * len(times) + np.searchsorted((times[1:] + times[:-1]) / 2, time)
    sums, counts = (np.bincount(cell, w, len(labels) * len(times)) for w in (rows["signal"].to_numpy(), None))
    signal = (sums / np.where(counts, counts, np.nan)).reshape(len(labels), -1)
    wells = rows.groupby(places)[["substrate", "group", "control"]].max()
    sample = ~wells["control"].to_numpy(bool)
    members, substrates = pd.factorize(wells["substrate"][sample], sort=True)
    classes = wells[sample].groupby(members)["group"].max().to_numpy(object)
    return Plate(name, times, signal[sample], members, substrates.to_numpy(object), classes, signal[~sample])
