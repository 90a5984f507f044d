"""Simulated proportions."""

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
    """Simulated cover of a cushion plant, with and without a competing grass: `plot`, `altitude`, `grass`, `cover`.

    logit cover = 0.2 + effect × grass + gradient × (altitude − 300) + a plot effect of SD 0.4 + normal noise.

    Args:
        plots, quadrats: How many plots, and quadrats in each.
        effect: The coefficient of `grass`, which is 0 or 1.
        gradient: The coefficient of `altitude`, which is between 100 and 500 and is the same throughout a plot.
        noise: The noise's standard deviation on the logit scale.
        outliers: The share of quadrats that are off by 3 to 6 on the logit scale.
        zeros: The share of quadrats, chosen at random, where the plant is absent.
        seed: Fixes the result.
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
