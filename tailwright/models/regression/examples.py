"""Simulated data for regressions."""

import numpy as np
import pandas as pd

from tailwright.data.simulated import simulated


def plant_cover(
    plots: int = 20,
    quadrats: int = 10,
    *,
    effect: float = -0.8,
    gradient: float = 0.002,
    noise: float = 0.5,
    outliers: float = 0.0,
    zeros: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate the cover of a cushion plant, with and without a competing grass.

    logit cover = 0.2 + effect × grass + gradient × (altitude − 300) + a plot effect of SD 0.4 + normal noise.

    Args:
        plots: How many plots.
        quadrats: How many quadrats in each plot.
        effect: The coefficient of `grass`, which is 0 or 1.
        gradient: The coefficient of `altitude`, which is between 100 and 500 and is the same throughout a plot.
        noise: The noise's standard deviation on the logit scale.
        outliers: The share of quadrats that are off by 3 to 6 on the logit scale.
        zeros: The share of quadrats, chosen at random, where the plant is absent.
        seed: Fixes the result.

    Returns:
        The columns `plot`, `altitude`, `grass` and `cover`.

    Examples:
        >>> tw.examples.plant_cover(plots=5, quadrats=4).shape
        (20, 4)
    """
    rng = np.random.default_rng(seed)
    plot, rows = np.repeat(np.arange(plots), quadrats), plots * quadrats
    altitude, grass = rng.uniform(100, 500, plots).round()[plot], rng.integers(0, 2, rows)
    logits = 0.2 + effect * grass + gradient * (altitude - 300) + rng.normal(0, 0.4, plots)[plot]
    logits += rng.normal(0, noise, rows)
    logits += (rng.random(rows) < outliers) * rng.choice([-1, 1], rows) * rng.uniform(3, 6, rows)
    cover = (rng.random(rows) >= zeros) / (1 + np.exp(-logits))
    frame = pd.DataFrame(
        {"plot": [f"P{i + 1}" for i in plot], "altitude": altitude, "grass": grass, "cover": cover}
    )
    return simulated(frame)


def well_samples(
    wells: int = 12,
    dates: int = 24,
    *,
    analytes: int = 2,
    trend: float = -0.1,
    censored: float = 0.25,
    missing: float = 0.1,
    outliers: float = 0.05,
    duplicates: float = 0.1,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate groundwater results with outliers, non-detects, gaps, serial correlation and repeated measures.

    log result = a level + trend × years + a well's effect of SD 0.6 + a process of SD 0.4 + noise of SD 0.2.
    Each well has its own dates, in six years. The process has a tau of 240 days, and analytes have a
    correlation of 0.6.

    Args:
        wells: How many wells.
        dates: How many dates for each well.
        analytes: How many, of lead, zinc and copper.
        trend: The change in the log a year for lead. The others have none.
        censored: The share of results that are below the detection limit.
        missing: The share of results that are empty.
        outliers: The share of results that are off by 1.5 to 3 on the log scale, mostly upward.
        duplicates: The share of samples that are analysed twice.
        seed: Fixes the result.

    Returns:
        The columns `well`, `date`, `analyte` and `result`, which is text.

    Examples:
        >>> tw.examples.well_samples(analytes=2)["analyte"].unique().tolist()
        ['lead', 'zinc']
    """
    rng = np.random.default_rng(seed)
    gaps = 1 + rng.gamma(2, 1095 / dates, (wells, dates)).round()
    mixing = np.linalg.cholesky(0.6 + 0.4 * np.eye(analytes)).T
    process = 0.4 * rng.normal(size=(wells, dates, analytes)) @ mixing
    for k in range(1, dates):
        decay = np.exp(-gaps[:, k, None] / 240)
        process[:, k] = decay * process[:, k - 1] + np.sqrt(1 - decay**2) * process[:, k]
    days, effects = gaps.cumsum(axis=1), 0.6 * rng.normal(size=(wells, 1, analytes)) @ mixing
    signals = np.arange(analytes) + effects + process
    signals[..., 0] += trend * days / 365.2425

    copies = np.repeat(1 + (rng.random(wells * dates) < duplicates), analytes)
    well, date, analyte = (np.repeat(own.ravel(), copies) for own in np.indices(signals.shape))
    rows = len(well)
    logs = signals[well, date, analyte] + rng.normal(0, 0.2, rows)
    logs += (
        (rng.random(rows) < outliers) * rng.choice([-1, 1], rows, p=[0.25, 0.75]) * rng.uniform(1.5, 3, rows)
    )
    limits = np.array(
        [float(f"{np.exp(np.quantile(logs[analyte == k], censored)):.2g}") for k in range(analytes)]
    )
    results = [
        f"<{limit:g}" if censored and value < limit else f"{value:.4g}"
        for value, limit in zip(np.exp(logs), limits[analyte], strict=True)
    ]
    frame = pd.DataFrame(
        {
            "well": [f"W{i + 1}" for i in well],
            "date": pd.Timestamp("2018-01-01") + pd.to_timedelta(days[well, date], unit="D"),
            "analyte": np.array(["lead", "zinc", "copper"])[analyte],
            "result": pd.Series(results).mask(rng.random(rows) < missing),
        }
    )
    return simulated(frame)
