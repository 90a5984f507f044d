"""Measures of a whole plate that assume no curve: average colour, richness and diversity."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from tailwright.analyses.indices import formulas
from tailwright.analyses.indices.result import PlateIndices
from tailwright.analyses.indices.wells import Plate, arrange_plates
from tailwright.errors import DataError
from tailwright.fitting.posterior import check_level
from tailwright.progress import task, tracked
from tailwright.seeds import generator_for, settle_seed

BLOCK_ELEMENTS = 300_000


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
    plate: str = "plate",
    substrate: str = "substrate",
    substrate_class: str | None = None,
    saturation: float | None = None,
    seed: int | None = None,
) -> PlateIndices:
    """Average well colour, richness, Shannon, Simpson and evenness of each plate at each read.

    Args:
        data: One row a reading, as `tw.read_plates` or `tw.subtract_controls` gives it.
        controls: The wells to subtract. By default those marked in a column `control`.
        threshold: The colour above which a substrate counts toward richness.
        level: The bootstrap intervals' probability.
        response: The column of readings. By default `reading` or, once controls are subtracted, `signal`.
        substrate: The column that says which wells are replicates. If none are, name the wells' column.
        substrate_class: The column that groups the substrates. By default `substrate_class`, if there is one.
        time, well, plate, saturation: As for `tw.subtract_controls`.
        seed: Fixes the intervals. By default one is drawn, and kept as `seed`.
    """
    if not isinstance(data, pd.DataFrame):
        raise TypeError("The data must be a pandas DataFrame. To read plates, use tw.read_plates(path).")
    if not np.isfinite(threshold) or threshold < 0:
        raise DataError(f"The colour that counts toward richness must be 0 or more, not {threshold}.")
    check_level(level)
    seed = settle_seed(seed)
    names = {"time": time, "well": well, "plate": plate, "substrate": substrate}
    plates, facts, notes = arrange_plates(data, controls, response, substrate_class, saturation, **names)
    replicated = all(len(each.members) > len(each.substrates) for each in plates)
    if not replicated:
        notes.append("Wells are not replicated, so the indices' intervals come from resampling substrates.")
    tabulate = partial(_tabulate, plates, threshold, replicated, seed)
    return PlateIndices(*tabulate(level), facts, threshold, level, replicated, notes, seed, tabulate)


def _tabulate(
    plates: list[Plate], threshold: float, replicated: bool, seed: int, level: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    bootstrap = _Bootstrap(threshold, level, replicated, seed)
    results = [bootstrap.run(plate) for plate in tracked(plates, "Resampling the plates")]
    tables, colours = zip(*results, strict=True)
    return pd.concat(tables, ignore_index=True), pd.concat(colours, ignore_index=True)


@dataclass(frozen=True)
class _Bootstrap:
    threshold: float
    level: float
    replicated: bool
    seed: int

    def run(self, plate: Plate) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A plate's indices, whole and by class, and its substrates' colours."""
        classes = ["", *sorted(set(plate.classes) - {""})]
        groups = np.array([(plate.classes == name) | (name == "") for name in classes], float).T
        colour = formulas.substrate_means(plate.signal, plate.members, np.ones((1, len(plate.members))))[0]
        estimates = formulas.indices(colour, self.threshold, groups)
        lower, upper = self._limits(plate, colour, estimates, groups)
        rows = pd.MultiIndex.from_product(
            [plate.times, classes, formulas.NAMES], names=["hours", "substrate_class", "quantity"]
        )
        numbers = {"estimate": estimates, "lower": lower, "upper": upper}
        table = pd.DataFrame(
            {name: v.transpose(1, 2, 0).ravel() for name, v in numbers.items()}, rows
        ).reset_index()
        colours = pd.DataFrame(
            {
                "hours": np.repeat(plate.times, len(plate.substrates)),
                "substrate": np.tile(plate.substrates, len(plate.times)),
                "substrate_class": np.tile(plate.classes, len(plate.times)),
                "colour": np.maximum(colour, 0).ravel(),
            }
        )
        for frame in (table, colours):
            frame.insert(0, "plate", plate.name)
        return table, colours

    def _limits(
        self, plate: Plate, colour: np.ndarray, estimates: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        rng = generator_for(self.seed, ("indices", str(plate.name)))
        weights = formulas.resampling_weights(plate.members, rng)
        shifts, error = (
            rng.standard_normal((formulas.RESAMPLES, 1, 1)),
            formulas.control_error(plate.controls),
        )
        drawn = rng.multinomial(len(groups), np.full(len(groups), 1 / len(groups)), formulas.RESAMPLES)
        step, limits = max(BLOCK_ELEMENTS // (formulas.RESAMPLES * len(groups)), 1), []
        for reads in (slice(start, start + step) for start in range(0, len(plate.times), step)):
            if self.replicated:
                resampled, counts = (
                    formulas.substrate_means(plate.signal[:, reads], plate.members, weights),
                    groups,
                )
            else:
                resampled, counts = colour[None, reads], drawn[:, :, None] * groups
            values = formulas.indices(resampled + shifts * error[reads, None], self.threshold, counts)
            limits.append(formulas.limits(estimates[:, reads], values, self.level, groups.sum(axis=0)))
        return np.concatenate(limits, axis=2)
