"""Simulated water samples."""

import numpy as np
import pandas as pd

from tailwright.data.simulated import simulated


def river_samples(
    dates: int = 60,
    *,
    reduction: float = 70.0,
    censored: float = 0.3,
    missing: float = 0.2,
    outliers: float = 0.05,
    replicates: int = 2,
    correlation: float = 0.6,
    uneven: bool = True,
    pollutants: int = 1,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate samples above and below a wetland.

    Results are text, as a laboratory gives them, with non-detects such as `<1.2`. On the log scale the level
    has SD 0.6 about log(10), the removal 0.35, a sample 0.1 and a replicate 0.15.

    Args:
        dates: How many sampling dates, a week apart on average.
        reduction: The per cent by which the typical concentration falls.
        censored: The share of all results that are non-detects. The limit drops by a third half-way through.
        missing: The share of samples that were lost, on each side.
        outliers: The share of results that are off by a factor of 4.5 to 20, either way.
        replicates: The results from each sample.
        correlation: Of the level, and of the removal, with their values a week later.
        uneven: Whether the gaps between dates vary, from a day to a month.
        pollutants: With more than one there is a `pollutant` column. Their levels have correlation 0.8, and
            their log removals differ with SD 0.2.
        seed: Fixes the result.

    Returns:
        The columns `date`, `inflow`, `outflow` and `true_reduction`.

    Examples:
        >>> tw.examples.river_samples(dates=10, replicates=2).shape
        (20, 4)
    """
    rng = np.random.default_rng(seed)
    gaps = np.minimum(rng.geometric(1 / 7, dates), 31) if uneven else np.full(dates, 7)
    carried = correlation ** (gaps / 7)
    paths = rng.normal(size=(dates, 1 + 2 * pollutants))
    for i in range(1, dates):
        paths[i] = carried[i] * paths[i - 1] + np.sqrt(1 - carried[i] ** 2) * paths[i]
    when = pd.Timestamp("2022-01-03") + pd.to_timedelta(np.repeat(np.cumsum(gaps), replicates), unit="D")
    frames = []
    for k in range(pollutants):
        alpha = np.log1p(-reduction / 100) + rng.normal(0, 0.2) * (pollutants > 1)
        level = np.log(10) + 0.6 * (np.sqrt(0.8) * paths[:, 0] + np.sqrt(0.2) * paths[:, 1 + 2 * k])
        samples = np.column_stack([level, level + alpha + 0.35 * paths[:, 2 + 2 * k]]) + rng.normal(
            0, 0.1, (dates, 2)
        )
        samples[rng.random(samples.shape) < missing] = np.nan
        logs = np.repeat(samples, replicates, axis=0) + rng.normal(0, 0.15, (len(when), 2))
        logs += (
            (rng.random(logs.shape) < outliers)
            * rng.choice([-1, 1], logs.shape)
            * rng.uniform(1.5, 3, logs.shape)
        )
        step = np.log(np.where(np.arange(len(when)) < len(when) / 2, 1.5, 1.0))[:, None]
        limits = np.exp(np.nanquantile(logs - step, censored) + step) * (censored > 0)
        limits = np.char.mod("%.3g", np.broadcast_to(limits, logs.shape))
        results = np.where(
            np.exp(logs) < limits.astype(float), np.char.add("<", limits), np.char.mod("%.3g", np.exp(logs))
        )
        frame = pd.DataFrame(results, columns=["inflow", "outflow"]).mask(np.isnan(logs))
        frame.insert(0, "date", when)
        if pollutants > 1:
            frame.insert(0, "pollutant", f"P{k + 1}")
        frames.append(frame.assign(true_reduction=-100 * np.expm1(alpha)))
    return simulated(pd.concat(frames, ignore_index=True))
