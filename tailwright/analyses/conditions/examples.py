"""Simulated experiments with several conditions."""

import numpy as np
import pandas as pd

from tailwright.data.plates.wells import ROW_NAMES
from tailwright.data.simulated import simulated

DOSES = (0, 0.25, 0.5, 1, 2, 4)
DAYS = (0, 3, 7, 10, 14, 17, 21, 28, 35)
# The first count in log10, the rate in log10 a day, and the lag in days.
PRESERVATIVES = {"control": (1.7, 0.6, 1.5), "lactate": (1.3, 0.36, 5.0), "nisin": (0.0, 0.45, 7.0)}
PLATEAU, SPOILT, DETECTED = 8.7, 7.0, 10


def dose_plate(
    strains: int = 2, wells: int = 4, *, doses: tuple[float, ...] = DOSES, reads: int = 25, seed: int = 0
) -> pd.DataFrame:
    """Simulate a plate of strains in a series of doses, read for 24 hours.

    The drug halves the slope of strain A at a dose of 0.7, and that of each later strain at 1.3 times as much.

    Args:
        strains: How many. The plate holds up to 768 wells.
        wells: The replicates of each strain and dose, whose slopes and heights vary by 5%.
        doses: The doses.
        reads: Evenly spaced reads of each well.
        seed: Fixes the result.

    Returns:
        The columns `well`, `hours`, `reading`, `strain`, `dose`, `control` (true for four blanks),
        `true_max_slope` and `true_half_dose`.

    Examples:
        >>> tw.examples.dose_plate(strains=2, wells=3, doses=(0, 1, 2))["well"].nunique()
        22
    """
    rng, time = np.random.default_rng(seed), np.linspace(0, 24, reads)
    strain, step, _ = np.indices((strains, len(doses), wells)).reshape(3, -1)
    dose, half = np.array(doses, float)[step], 0.7 * 1.3**strain
    share = 1 / (1 + (dose / half) ** 2)
    slope, height = (own * rng.normal(1, 0.05, len(dose)) for own in (0.2 * share, share**0.5))
    growth = height[:, None] * np.exp(-np.exp(1 + (np.e * slope / height)[:, None] * (4 - time)))
    readings = 0.09 + np.vstack([growth, np.zeros((4, reads))]) + rng.normal(0, 0.004, (len(dose) + 4, reads))
    labels = {"strain": [chr(ord("A") + own) for own in strain], "dose": dose}
    table = pd.DataFrame(labels | {"true_max_slope": 0.2 * share, "true_half_dose": half}).reindex(
        range(len(readings))
    )
    table.insert(2, "control", table["strain"].isna())
    width = 12 if len(table) <= 96 else 24
    table.insert(0, "well", [f"{ROW_NAMES[at // width]}{at % width + 1}" for at in range(len(table))])
    table = table.loc[table.index.repeat(reads)].reset_index(drop=True)
    table.insert(1, "hours", np.tile(time, len(readings)))
    table.insert(2, "reading", readings.ravel().round(3))
    return simulated(table)


def challenge_test(packs: int = 3, *, noise: float = 0.2, seed: int = 0) -> pd.DataFrame:
    """Simulate a challenge test of two preservatives and a control, in which each count destroys a pack.

    Args:
        packs: How many are counted on each of nine days.
        noise: The standard deviation between packs, in log10.
        seed: Fixes the result.

    Returns:
        The columns `preservative`, `day`, `pack`, `cfu` (text, with "<10") and `true_shelf_life`, the days to 10⁷.

    Examples:
        >>> tw.examples.challenge_test()["preservative"].unique().tolist()
        ['control', 'lactate', 'nisin']
    """
    rng, day, fine, parts = np.random.default_rng(seed), np.repeat(DAYS, packs), np.linspace(0, 35, 3501), []
    for name, growth in PRESERVATIVES.items():
        counts = 10 ** (_baranyi(day, *growth) + rng.normal(0, noise, len(day)))
        cfu = [f"<{DETECTED}" if count < DETECTED else f"{float(f'{count:.2g}'):.0f}" for count in counts]
        life = np.interp(SPOILT, _baranyi(fine, *growth), fine)
        pack = np.tile(np.arange(packs) + 1, len(DAYS))
        parts.append(
            pd.DataFrame(
                {"preservative": name, "day": day, "pack": pack, "cfu": cfu, "true_shelf_life": life}
            )
        )
    return simulated(pd.concat(parts, ignore_index=True))


def _baranyi(day: np.ndarray, start: float, rate: float, lag: float) -> np.ndarray:
    unchecked = 1 + 10 ** (rate * (day - lag)) - 10 ** (-rate * lag)
    return start + np.log10(unchecked / (1 + (unchecked - 1) / 10 ** (PLATEAU - start)))
