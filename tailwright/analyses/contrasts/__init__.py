"""Treatment contrasts, with the plate or sample as the unit of replication."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from tailwright.analyses.contrasts import measures
from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.contrasts.effects import estimate_effect
from tailwright.analyses.contrasts.result import Contrast
from tailwright.analyses.indices.result import PlateIndices
from tailwright.models.growth.fit import GrowthBatch
from tailwright.progress import task, tracked
from tailwright.seeds import settle_seed

INDICES = ("awcd", "richness", "shannon")


@task("Comparing the treatments")
def contrast(
    result: GrowthBatch | PlateIndices,
    compare: str,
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
        compare: The column of treatments.
        quantities: Any of the curves' quantities, "grew", "empirical_auc" or "time_to_threshold"; or any index.
        data: Where to find columns that the result lacks: the table that was fitted, or a sample sheet.
        reference: The treatment to compare with. By default one named like a control, or else the first in
            sort order.
        unit: The column of what was replicated independently. By default the sample, or else the plate.
        across: The column over which effects vary and are shrunk. By default the substrate, or else the well.
        plate: The column of plates, if it is not called plate or tray.
        threshold: The reading that "time_to_threshold" is the time to.
        at: The time at which to compare indices. By default, their mean over the run is compared.
        seed: Fixes the result. By default, that of `result`.
    """
    if not isinstance(result, GrowthBatch | PlateIndices) or not isinstance(data, pd.DataFrame | None):
        raise TypeError(
            "Give growth curves from tw.fit_each or the result of tw.plate_indices, and data as a table."
        )
    unsuited = [at] if isinstance(result, GrowthBatch) else [threshold, across, plate]
    if any(option is not None for option in unsuited):
        raise ValueError("at is for indices, and threshold, across and plate for curves.")
    named = [quantities] if isinstance(quantities, str) else list(dict.fromkeys(quantities or ()))
    if isinstance(result, GrowthBatch):
        keys = pd.DataFrame(list(result), columns=result.by).astype(result.key_types)
        design = read_design(keys, data, compare, unit=unit, across=across, reference=reference, plate=plate)
        names = named or measures.curve_quantities(result, threshold)
        measured = {
            name: measures.measure_curves(result, name, design.table["plate"], threshold) for name in names
        }
    else:
        data = result.plates if data is None else data
        design = read_design(result.plates[["plate"]], data, compare, unit=unit, reference=reference)
        measured = {name: measures.measure_index(result, name, at) for name in named or INDICES}
    seed = settle_seed(result.seed if seed is None else seed)
    comparisons = list(product(design.treatments[1:], measured.items()))
    effects = [
        estimate_effect(design, measure, name, treatment, seed)
        for treatment, (name, measure) in tracked(comparisons, "Comparing the treatments")
    ]
    remarks = [*design.notes, *dict.fromkeys(note for measure in measured.values() for note in measure.notes)]
    return Contrast(design, effects, remarks, result.notes, seed)
