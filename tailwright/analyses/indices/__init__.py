"""Measures of a whole plate that assume no curve: average colour, richness and diversity."""

import numpy as np
import pandas as pd

from tailwright.analyses.indices.formulas import PlateBootstrap
from tailwright.analyses.indices.result import PlateIndices
from tailwright.analyses.indices.wells import arrange_plates
from tailwright.data.columns.curves import CurveColumns
from tailwright.errors import DataError
from tailwright.fitting.posterior import check_level
from tailwright.progress import task
from tailwright.seeds import settle_seed


@task("Computing the indices")
def plate_indices(
    data: pd.DataFrame,
    controls: str | list[str] | None = None,
    *,
    threshold: float = 0.25,
    level: float = 0.95,
    time: str = "hours",
    response: str | None = None,
    well: str = "well",
    plate: str | None = "plate",
    substrate: str = "substrate",
    substrate_class: str | None = None,
    saturation: float | None = None,
    seed: int | None = None,
) -> PlateIndices:
    """Compute each plate's average well colour, richness, Shannon and Simpson diversity and evenness at each read.

    Args:
        data: One row a reading, as `tw.read_plates` or `tw.subtract_controls` gives it.
        controls: The wells to subtract. By default those marked in a column `control`.
        threshold: The colour above which a substrate counts toward richness.
        level: The bootstrap intervals' probability.
        time: The column of times.
        response: The column of readings. By default `reading` or, once controls are subtracted, `signal`.
        well: The column of wells.
        plate: The column of plates. A table that lacks it is one plate.
        substrate: The column that says which wells are replicates. If none are, name the wells' column.
        substrate_class: The column that groups the substrates. By default `substrate_class`, if there is one.
        saturation: The reader's highest reading, if it has one.
        seed: Fixes the intervals. By default one is drawn, and kept as `seed`.

    Returns:
        A `PlateIndices`, with `summary()`, `by_class()`, `areas()`, `ordination()` and their figures.

    Examples:
        >>> indices = tw.plate_indices(tw.examples.ecoplates(plates=1, reads=6), seed=1)
        >>> indices.at(48)["quantity"].unique().tolist()
        ['awcd', 'richness', 'shannon', 'simpson', 'evenness']
    """
    if not isinstance(data, pd.DataFrame):
        raise TypeError("The data must be a pandas DataFrame. To read plates, use tw.read_plates(path).")
    if not np.isfinite(threshold) or threshold < 0:
        raise DataError(f"The colour that counts toward richness must be 0 or more, not {threshold}.")
    check_level(level)
    seed, columns = settle_seed(seed), CurveColumns(time, response or "", well, plate)
    found = arrange_plates(data, controls, columns, substrate, substrate_class, saturation, threshold)
    replicated, notes = all(len(each.members) > len(each.substrates) for each in found.plates), [*found.notes]
    if not replicated:
        notes.append("Wells are not replicated, so the indices' intervals come from resampling substrates.")
    tabulate = PlateBootstrap(found.plates, threshold, replicated, seed).tables
    return PlateIndices(*tabulate(level), found, threshold, level, replicated, notes, seed, tabulate)
