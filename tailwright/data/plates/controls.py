"""Subtract each plate's control wells from its readings."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tailwright.data.columns import parse_readings, parse_times
from tailwright.data.columns.curves import CurveColumns
from tailwright.data.columns.labels import as_text, read_truths
from tailwright.data.lab.rows import refuse
from tailwright.data.plates.blanks import ControlCurve, background, screen_controls
from tailwright.data.plates.phrases import is_named
from tailwright.data.plates.wells import canonical_well, well_position
from tailwright.errors import DataError
from tailwright.naming import join_words, name_source, quote_all

FLAG_NAME = "control|is[ _.-]control"

type Controls = dict[str, list[tuple[ControlCurve, bool]]]  # by plate, each with whether it looks wrong


def subtract_controls(
    frame: pd.DataFrame,
    controls: str | Sequence[str] | None = None,
    *,
    time: str = "hours",
    response: str = "reading",
    well: str = "well",
    plate: str = "plate",
    saturation: float | None = None,
) -> pd.DataFrame:
    """Subtract from each reading the median of its plate's control wells at that time.

    Args:
        frame: A table with a row for each reading.
        controls: The control wells, as a list or as "A1,A5". By default they are those marked true in a
            column `control` or `is_control`.
        time: The column of times.
        response: The column of readings.
        well: The column of wells.
        plate: The column of plates. A table that lacks it is one plate.
        saturation: The reader's highest reading, if it has one.

    Returns:
        The rows of the other wells, with `signal` (which may be negative) and `saturated` added. Controls
        that look wrong are described in `attrs["notes"]`, and are left out if they would move the median.

    Examples:
        >>> curves = tw.subtract_controls(tw.examples.preservative_trays())
        >>> curves["well"].nunique(), "signal" in curves
        (93, True)
    """
    return split_controls(frame, controls, CurveColumns(time, response, well, plate), saturation)[0]


def split_controls(
    frame: pd.DataFrame, controls: str | Sequence[str] | None, columns: CurveColumns, saturation: float | None
) -> tuple[pd.DataFrame, pd.DataFrame, Controls]:
    """What `subtract_controls` returns, the controls' rows, with a true/false column `odd`, and their curves."""
    columns = columns.found_in(frame)
    time, response, well = columns.time, columns.response, columns.well
    if frame.empty:
        raise DataError(t"There are no rows in {name_source(frame)}.")
    names = _labels(frame, columns.plate) if columns.plate else pd.Series("", range(len(frame)))
    plates = dict(sorted(names.groupby(names).indices.items(), key=lambda plate: plate[1][0]))
    wells = pd.Categorical(_labels(frame, well).map(canonical_well))
    if not pd.api.types.is_numeric_dtype(frame[well]):
        frame = frame.assign(**{well: wells.astype("str")})
    columns.refuse_split_curves(frame)
    curves = names.groupby([names, wells]).ngroup().to_numpy()
    is_control = _flagged(frame, curves) if controls is None else _named(frame, controls, wells)
    if is_control.all():
        raise DataError(t"Every well of {name_source(frame)} is a control, so there is nothing to correct.")
    times = parse_times(frame, time, list(plates.values())).checked(frame, time).values
    readings = parse_readings(frame, response, saturation).checked(frame, response)
    usable = is_control & ~np.isnan(times) & ~np.isnan(readings.values)
    for present, lack in ((is_control, "no control well"), (usable, "no control reading with a time")):
        if lacking := [_name_plate(plate) for plate, rows in plates.items() if not present[rows].any()]:
            raise DataError(
                t"There is {lack} on {join_words(lacking)} in {name_source(frame)}. "
                t"Each plate needs a control of its own: name or mark one, or leave the plate out."
            )

    # The range of the better-growing wells of the whole table, since one plate may be flat.
    samples = pd.Series(readings.values[~is_control]).groupby(curves[~is_control])
    growth = float(np.nan_to_num((samples.max() - samples.min()).quantile(0.9)))
    expected = set() if controls is None else set(wells[is_control])
    signal, odd = np.full(len(frame), np.nan), np.zeros(len(frame), dtype=bool)
    notes: list[str] = []
    found: Controls = {}
    for plate, rows in plates.items():
        name = _name_plate(plate)
        by_well = pd.Series(rows[usable[rows]]).groupby(wells[rows[usable[rows]]])
        blanks = [ControlCurve.of(label, times[own], readings.values[own]) for label, own in by_well]
        timed = rows[~np.isnan(times[rows])]
        subtracted, faults = screen_controls(blanks, growth)
        level, uncovered = background(subtracted, times[timed])
        signal[timed] = readings.values[timed] - level
        found[plate] = [(blank, blank.well in faults) for blank in blanks]
        odd[rows] = wells[rows].isin(list(faults))
        notes += [f"Control well {label} of {name} {fault}." for label, fault in faults.items()]
        absent = (expected | set(wells[rows[is_control[rows]]])) - {blank.well for blank in blanks}
        notes += [f"Control well {label} has no readings on {name}." for label in sorted(absent)]
        if usable[rows].sum() > sum(len(blank.times) for blank in blanks):
            notes.append(
                f"Control readings of {name} that share a well and a time were averaged. "
                "If they come from different plates, name the column that tells the plates apart."
            )
        if len(stranded := timed[uncovered & ~np.isnan(signal[timed])]):
            moments = frame[time].iloc[stranded[np.argsort(times[stranded])]].unique()
            listed = join_words([f"{m:.6g}" if isinstance(m, float) else str(m) for m in moments])
            notes.append(
                f"No control of {name} was read at {time} = {listed}, so the controls' nearest reads were used."
            )
        if is_control[rows].all():
            notes.append(f"There are only control wells on {name}, so it gives no curves.")

    saturated = readings.saturated
    if "saturated" in frame.columns and pd.api.types.is_bool_dtype(frame["saturated"]):
        saturated = saturated | frame["saturated"].to_numpy(dtype=bool, na_value=False)
        frame = frame.drop(columns="saturated")
    result = _with_columns(frame, {"signal": signal, "saturated": saturated}, notes)
    return result[~is_control], result[is_control].assign(odd=odd[is_control]), found


def marks_controls(frame: pd.DataFrame) -> bool:
    """Whether the table has a column that says which wells are controls."""
    return bool(_flag_columns(frame))


def _labels(frame: pd.DataFrame, column: str) -> pd.Series:
    labels = as_text(frame[column]).reset_index(drop=True).astype("category")
    remedy = "Fill it in on every row, or remove those rows."
    refuse(frame, np.flatnonzero(labels == ""), f"Column {column!r} is empty", remedy)
    return labels


def _name_plate(plate: str) -> str:
    return f"plate {plate}" if plate else "the plate"


def _flag_columns(frame: pd.DataFrame) -> list[str]:
    return [column for column in frame.columns if is_named(FLAG_NAME, str(column).strip())]


def _named(frame: pd.DataFrame, controls: str | Sequence[str], wells: pd.Categorical) -> NDArray[np.bool_]:
    if isinstance(controls, str) and controls not in wells.categories:
        spaced = re.split(r"[,;\s]+", controls.strip())
        controls = spaced if all(map(well_position, spaced)) else re.split("[,;]", controls)
    labels = [str(label).strip() for label in np.atleast_1d(np.array(controls, dtype=object))]
    wanted = list(dict.fromkeys(canonical_well(label) for label in labels if label))
    if not wanted:
        raise DataError('The list of controls is empty. Name the control wells, as in "A1,A5".')
    if unknown := [label for label in wanted if label not in wells.categories]:
        raise DataError(
            t"No well of {name_source(frame)} is called {quote_all(unknown)}, "
            t"named as a control. Its wells are {join_words(list(wells.unique()), most=12)}."
        )
    return wells.isin(wanted)


def _flagged(frame: pd.DataFrame, curves: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A well marked on one row is a control on all of them, unless another row says that it is not."""
    columns = _flag_columns(frame)
    if len(columns) != 1:
        found = f"both {quote_all(columns)}" if columns else "no column that marks them"
        raise DataError(
            t"Which wells are controls? There is {found} in {name_source(frame)}. Name the control wells, "
            t"as in \"A1,A5\", or keep one true/false column called 'control'."
        )
    [column] = columns
    true, false = read_truths(frame[column])
    fault = f"Column {column!r} holds {quote_all(frame[column][true & false].unique())}"
    refuse(
        frame, np.flatnonzero(true & false), fault, "Write true or false there, or name the control wells."
    )
    is_control = np.isin(curves, curves[true])
    remedy = "It is true on other rows of that well. Make them agree, or name the column of plates."
    refuse(frame, np.flatnonzero(is_control & false), f"Column {column!r} is false", remedy)
    return is_control


def _with_columns(frame: pd.DataFrame, added: dict[str, NDArray], notes: list[str]) -> pd.DataFrame:
    """A copy with new columns and notes, in which a column of the user's is never overwritten."""
    for name in added:
        if name in frame.columns:
            spare = f"original_{name}"
            while spare in frame.columns:
                spare += "_"
            frame = frame.rename(columns={name: spare})
            notes = [*notes, f"The table's own column {name!r} is now called {spare!r}."]
    result = frame.assign(**added)
    result.attrs["notes"] = [*frame.attrs.get("notes", []), *notes]
    return result
