"""From a long table to each plate's signals, as an array of wells and reads."""

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype

from tailwright.analyses.indices.wild import bridged, find_wild
from tailwright.analyses.labels import constant_columns
from tailwright.data.columns import find_column, name_rows, parse_readings, parse_times
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import as_text, column_like
from tailwright.data.plates.controls import marks_controls, split_controls
from tailwright.errors import DataError
from tailwright.naming import join_words, name_source, quoted_option
from tailwright.numerals import formatted


@dataclass(frozen=True)
class Plate:
    name: Any
    times: np.ndarray
    signal: np.ndarray  # well, read
    wells: np.ndarray
    members: np.ndarray  # each well's place in `substrates`
    substrates: np.ndarray
    classes: np.ndarray  # of each substrate
    controls: np.ndarray  # well, read: the signals of those that do not look wrong


@dataclass(frozen=True)
class PlateSet:
    plates: list[Plate]
    plate_labels: pd.DataFrame  # a row a plate, with the columns that have one value on each
    well_labels: pd.DataFrame  # the same for each well, in the order of the plates' signals
    time: str  # the unit of time, or else the name of its column
    response: str
    notes: list[str]
    wild_notes: list[str]  # those of them that name wild readings


def arrange_plates(
    data: pd.DataFrame,
    controls: str | list[str] | None,
    columns: CurveColumns,
    substrate: str,
    substrate_class: str | None,
    saturation: float | None,
    threshold: float,
) -> PlateSet:
    """The response may be left empty."""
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
    plates, wild = _without_wild(plates, threshold)
    wild_notes = [f"Left out of the indices as wild: {join_words(wild, most=12)}."] if wild else []
    notes += wild_notes
    most = max(len(each.substrates) for each in plates)
    if partial := join_words([str(each.name) for each in plates if _lacks_substrates(each, most)]):
        notes.append(f"On plate {partial}, some reads lack a substrate, and their indices are of the rest.")
    own, keys = samples.drop(columns=[column, "plate"], errors="ignore"), names[: len(samples)]
    by_plate = constant_columns(own, [keys]).reindex(list(groups)).rename_axis("plate").reset_index()
    wells = pd.MultiIndex.from_tuples([(p.name, w) for p in plates for w in p.wells], names=["plate", "well"])
    own = own.drop(columns=[well, "well"], errors="ignore")
    by_well = (
        constant_columns(own, [keys, table["well"].to_numpy()[: len(samples)]]).reindex(wells).reset_index()
    )
    return PlateSet(
        plates, by_plate, by_well, times.unit or time, columns.response or response, notes, wild_notes
    )


def _without_wild(plates: list[Plate], threshold: float) -> tuple[list[Plate], list[str]]:
    """The plates, and the name of each reading that was taken out."""
    cleaned, names = [], []
    for plate in plates:
        wild = find_wild(plate.signal, plate.members, threshold)
        cleaned.append(replace(plate, signal=bridged(plate.signal, wild, plate.times)))
        names += [
            f"{plate.name} {plate.wells[well]} at time {plate.times[read]:.4g} "
            f"({formatted(plate.signal[well, read], '.4g')})"
            for well, read in np.argwhere(wild)
        ]
    return cleaned, names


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
    named = labels.to_numpy(object)[sample]
    return Plate(
        name, times, signal[sample], named, members, substrates.to_numpy(object), classes, signal[~sample]
    )
