"""From a table to a case for each of its curves."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tailwright.data.columns.labels import column_like
from tailwright.data.curves import Curve, read_curves
from tailwright.errors import DataError
from tailwright.fitting.case import TableRows
from tailwright.models.growth import graph, scales
from tailwright.models.growth.case import GrowthCase
from tailwright.models.growth.error_process import is_replicated, rough_noise
from tailwright.models.growth.scales import Scales, SmoothedCurve
from tailwright.models.growth.shared_jumps import without_shared_jumps
from tailwright.models.growth.warp import find_legs, find_warp

if TYPE_CHECKING:
    from tailwright.models.growth.curve import GrowthCurve


def prepare(
    model: GrowthCurve, frame: pd.DataFrame, groups: Sequence[np.ndarray]
) -> list[GrowthCase | DataError]:
    read = read_curves(frame, groups, model.time, model.response, model.saturation, model.detection_limit)
    checked = [scales.checked(curve) if isinstance(curve, Curve) else curve for curve in read]
    measured = {place: curve for place, curve in enumerate(checked) if isinstance(curve, Curve)}
    results: dict[int, GrowthCase | DataError] = {
        place: fault for place, fault in enumerate(checked) if isinstance(fault, DataError)
    }
    if measured:
        curves, labels = list(measured.values()), frame.index.to_numpy()
        resolution = scales.resolution_of(curves)
        if model.removes_shared_jumps:
            column = column_like(frame, "plate")
            plates = frame[column].to_numpy(str) if column else np.zeros(len(frame))
            curves = without_shared_jumps(
                curves, [plates[groups[place][0]] for place in measured], resolution
            )
        blank_errors = [scales.error_near_zero(curve, resolution) if model.log else 0.0 for curve in curves]
        if model.log:
            curves, resolution = list(map(scales.take_logs, curves, blank_errors, strict=True)), 0.0
        outsized = {} if model.on_log_scale else scales.find_outsized(curves)
        signal = scales.strong_signal([curve for place, curve in enumerate(curves) if place not in outsized])
        for number, (place, raw) in enumerate(measured.items()):
            curve, given = curves[number], groups[place]
            rows = TableRows.of(len(given), curve.positions, labels[given[curve.positions]])
            noted = curve.noting(outsized[number]) if number in outsized else curve
            case = _case(model, noted, rows, Scales.of(curve, signal, resolution), _levels(model, curve))
            case = replace(case, inputs=graph.inputs_of(model, case), blank_error=blank_errors[number])
            is_changed = curve.reading is not raw.reading
            results[place] = replace(case, measured=np.array([raw.time, raw.reading])) if is_changed else case
    return [results[place] for place in range(len(groups))]


def _levels(model: GrowthCurve, curve: SmoothedCurve) -> np.ndarray | None:
    """What part of the noise is proportional to: the growth so far or, for a logarithm, 1 over the reading."""
    if not (model.log or (model.flexible and not model.logged)):
        return None
    above_least = curve.smooth - curve.smooth.min()
    levels = np.exp(-above_least) if model.log else above_least + 0.02 * (curve.extent or 1)
    return levels / np.sqrt(np.mean(levels**2))


def _case(
    model: GrowthCurve, curve: SmoothedCurve, rows: TableRows, sizes: Scales, levels: np.ndarray | None
) -> GrowthCase:
    notes = list(curve.notes)
    if replicates := is_replicated(curve.time).sum():
        notes.append(
            f"Readings that share a time, taken as replicates of one curve: {replicates:,}. "
            "If they are different curves, name the columns that tell them apart."
        )
    noise = rough_noise(curve.reading, curve.saturated | curve.nondetect, sizes.floor)
    legs = find_legs(curve.time, curve.smooth, max(noise, sizes.scatter)) if model.flexible else []
    return GrowthCase(
        inputs={},
        rows=rows,
        time=curve.time,
        reading=curve.reading,
        saturated=curve.saturated,
        nondetect=curve.nondetect if curve.nondetect.any() else None,
        smooth=curve.smooth,
        levels=levels,
        time_unit=curve.time_unit,
        notes=notes,
        priors=model.priors_for(sizes, legs),
        signal=sizes.signal,
        noise=noise,
        warp=find_warp(curve.time, legs) if model.flexible else None,
        floor=sizes.floor,
        fitted_reads=len(curve.time),
    )


def limits(model: GrowthCurve, case: GrowthCase) -> np.ndarray:
    """The lowest and highest that each fitted read can show. Subtracting a control makes them differ between reads."""
    reading, censor, found = case.reading[case.fitted], case.censor[case.fitted], []
    for side, stated in ((-1, model.detection_limit), (1, model.saturation)):
        if (censored := censor == side).any():
            found.append(np.where(censored, reading, side * (side * reading[censored]).max()))
        elif stated is None:
            found.append(np.full(len(reading), side * np.inf))
        else:
            found.append(np.full(len(reading), np.log(stated) if model.log else stated))
    return np.array(found)


def with_readings(model: GrowthCurve, case: GrowthCase, readings: np.ndarray) -> GrowthCase:
    """A case with other readings on the same design, and priors on the same batch's scale."""
    places, (lowest, highest) = np.arange(len(readings)), limits(model, case)
    if (readings < highest).sum() < 3:
        raise DataError("A curve needs 3 readings that are not saturated.")
    censored = readings >= highest, readings <= lowest
    curve = SmoothedCurve(case.time[case.fitted], readings, *censored, places, case.time_unit, [])
    sizes = Scales.of(curve, case.signal, case.floor)
    levels = _levels(model, curve) if case.levels is None else case.levels
    new = replace(_case(model, curve, TableRows(len(places), places, places), sizes, levels), warp=case.warp)
    return replace(new, inputs=graph.inputs_of(model, new))
