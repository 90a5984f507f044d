"""Treatment contrasts, with the plate or sample as the unit of replication."""

from collections.abc import Sequence

import pandas as pd

from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.contrasts.effects import estimate_effect
from tailwright.analyses.contrasts.measures import Measure
from tailwright.analyses.contrasts.of_curves import FittedCurves, curve_quantities
from tailwright.analyses.contrasts.of_plates import INDICES, measure_areas, measure_index
from tailwright.analyses.contrasts.result import Contrast
from tailwright.analyses.indices.result import PlateIndices
from tailwright.models.growth.fit import GrowthBatch
from tailwright.progress import task, tracked
from tailwright.seeds import settle_seed


@task("Comparing the treatments")
def contrast(
    result: GrowthBatch | PlateIndices,
    compare: str | Sequence[str],
    quantities: str | Sequence[str] | None = None,
    *,
    data: pd.DataFrame | None = None,
    reference: object = None,
    unit: str | None = None,
    across: str | None = None,
    plate: str | None = None,
    threshold: float | None = None,
    at: float | None = None,
    seed: int | None = None,
) -> Contrast:
    """Compare each treatment with a reference: differences, ratios and the probability of each direction.

    Args:
        result: Growth curves from `tw.fit_each`, or the result of `tw.plate_indices`.
        compare: The column of treatments. Of several columns, the first is compared within each combination
            of the others.
        quantities: Any of the curves' quantities, "grew", "empirical_auc" or "time_to_threshold"; or any
            index, an index of one class such as "awcd[polymer]", or "empirical_auc".
        data: Where to find columns that the result lacks: the table that was fitted, or a sample sheet.
        reference: The treatment to compare with. By default one named like a control, or else the first in
            sort order.
        unit: The column of what was replicated independently, or "well" for each curve. By default the
            sample, or else the plate.
        across: The column over which effects vary and are shrunk. By default the substrate, or else the well.
        plate: The column of plates, if it is not called plate or tray.
        threshold: The reading that "time_to_threshold" is the time to.
        at: The time at which to compare indices. By default, their mean over the run is compared.
        seed: Fixes the result. By default, that of `result`.

    Returns:
        A `Contrast`, with `summary()`, `substrates()`, `plot()` and `report(path)`.

    Examples:
        >>> indices = tw.plate_indices(tw.examples.ecoplates(reads=6), seed=1)
        >>> result = tw.contrast(indices, "preservative", "awcd", at=48)
        >>> result.summary()[["treatment", "reference", "measure"]]
          treatment reference     measure
        0  sulphite  rosemary  difference
        1  sulphite  rosemary       ratio
    """
    roles = {"reference": reference, "unit": unit, "across": across, "plate": plate}
    measures = measure(result, compare, listed(quantities), data, roles, threshold, at)
    return contrast_of(measures, result.notes, settle_seed(result.seed if seed is None else seed))


def listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def measure(
    result: GrowthBatch | PlateIndices,
    factors: str | Sequence[str],
    quantities: Sequence[str],
    data: pd.DataFrame | None,
    roles: dict,
    threshold: float | None = None,
    at: float | None = None,
) -> list[Measure]:
    """Each quantity, or else the usual ones, for every well or plate. `roles` are options of `read_design`."""
    if not isinstance(result, GrowthBatch | PlateIndices) or not isinstance(data, pd.DataFrame | None):
        raise TypeError(
            "Give growth curves from tw.fit_each or the result of tw.plate_indices, and data as a table."
        )
    is_fitted = isinstance(result, GrowthBatch)
    unsuited = [at] if is_fitted else [threshold, roles.get("across"), roles.get("plate")]
    if any(option is not None for option in unsuited):
        raise ValueError("at is for indices, and threshold, across and plate for curves.")
    if isinstance(result, GrowthBatch):
        keys = pd.DataFrame(list(result), columns=result.by).astype(result.key_types)
        curves = FittedCurves(result, read_design(keys, data, factors, **roles), threshold)
        return curves.measures(quantities or curve_quantities(result, threshold))
    measures, by_plate = [], None
    for name in quantities or INDICES:
        if name == "empirical_auc":
            wells = result.wells if data is None else data
            design = read_design(result.wells[["plate", "well"]], wells, factors, **roles)
            measures.append(measure_areas(result, design))
        else:
            plates = result.plates if data is None else data
            by_plate = by_plate or read_design(result.plates[["plate"]], plates, factors, **roles)
            measures.append(measure_index(result, by_plate, name, at))
    return measures


def contrast_of(measures: Sequence[Measure], data_notes: Sequence[str], seed: int) -> Contrast:
    design = measures[0].design
    treated = [condition for condition in design.wells if condition != design.reference_of(condition)]
    pairs = [(own, condition) for condition in treated for own in measures if condition in own.wells]
    effects = [estimate_effect(*pair, seed) for pair in tracked(pairs, "Comparing the treatments")]
    remarks = list(dict.fromkeys(note for own in measures for note in (*own.design.notes, *own.notes)))
    return Contrast(design, effects, remarks, data_notes, seed)
