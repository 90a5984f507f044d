"""Estimates for each condition of a growth experiment, with what its doses and its shelf lives show."""

from collections.abc import Sequence

import pandas as pd

from tailwright.analyses.conditions.doses import find_doses
from tailwright.analyses.conditions.means import condition_means
from tailwright.analyses.conditions.result import Conditions
from tailwright.analyses.contrasts import listed, measure
from tailwright.analyses.contrasts.measures import Measure
from tailwright.analyses.contrasts.of_curves import described_quantities
from tailwright.analyses.indices.result import PlateIndices
from tailwright.models.growth.fit import GrowthBatch
from tailwright.progress import task, tracked
from tailwright.seeds import settle_seed


@task("Summing up the conditions")
def conditions(
    result: GrowthBatch | PlateIndices,
    by: str | Sequence[str],
    quantities: str | Sequence[str] | None = None,
    *,
    data: pd.DataFrame | None = None,
    threshold: float | None = None,
    dose: str | bool | None = None,
    reference: object = None,
    unit: str | None = None,
    across: str | None = None,
    plate: str | None = None,
    at: float | None = None,
    seed: int | None = None,
) -> Conditions:
    """Estimate each condition's rate, lag and yield, allowing for each well's uncertainty and for replication.

    Args:
        result: Growth curves from `tw.fit_each`, or the result of `tw.plate_indices`.
        by: The column or columns whose values make a condition. The first is the treatment.
        quantities: As for `tw.contrast`. By default the rate, doubling time, lag, yield, area and share that
            grew, and for counts the growth potential and log reduction. The first gives the answer.
        data: Where to find columns that the result lacks: the table that was fitted, a plate map or a sample sheet.
        threshold: The reading that ends the shelf life. The answer is then each condition's time to reach it,
            and the time gained over the reference.
        dose: The one of `by` that holds doses, or False for none. By default, one whose values are numbers.
        reference: The treatment that gains are measured from. By default one named like a control.
        unit: The column of what was replicated independently, or "well" for each curve. By default the
            sample, or else the plate or, if there is only one, the well.
        across: The column over which effects vary. By default it is the substrate, or else the well.
        plate: The column of plates, if it is not called plate or tray.
        at: The time at which to take plate indices. By default their mean over the run is used.
        seed: Fixes the result. By default the seed of `result` is used.

    Returns:
        A `Conditions`, with `summary()`, `doses()`, `plot()`, `plot_quantities()` and `report(path)`.

    Examples:
        >>> curves = tw.subtract_controls(tw.examples.dose_plate(strains=1, wells=2, doses=(0, 1)))
        >>> batch = tw.fit_each(tw.Gompertz(), curves, "well", seed=1, workers=1)
        >>> tw.conditions(batch, "dose", "max_slope", data=curves).summary()[["quantity", "replicates"]]
            quantity  replicates
        0  max_slope           2
        1  max_slope           2
    """
    names = listed(quantities)
    if not names and isinstance(result, GrowthBatch):
        names = described_quantities(result, threshold)
    roles = {"reference": reference, "unit": unit, "across": across, "plate": plate, "comparing": False}
    measures = measure(result, by, names, data, roles, threshold, at)
    return conditions_of(result, measures, dose, settle_seed(result.seed if seed is None else seed))


def conditions_of(
    result: GrowthBatch | PlateIndices, measures: Sequence[Measure], dose: str | bool | None, seed: int
) -> Conditions:
    factor = find_doses(measures[0].design, dose)
    means = {
        own.term.name: condition_means(own, seed) for own in tracked(measures, "Summing up the conditions")
    }
    return Conditions(result, {own.term.name: own for own in measures}, means, factor, seed)
