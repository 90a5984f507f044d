"""Simulated dose-response assays."""

import numpy as np
import pandas as pd

from tailwright.data.simulated import simulated


def dose_responses(
    compounds: int = 10,
    doses: int = 8,
    *,
    replicates: int = 3,
    noise: float = 5.0,
    outliers: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate assays in which viability falls with the dose, from about 100 to about 5.

    Args:
        compounds: How many compounds. Their EC50s lie between 0.2 and 5.
        doses: The doses of each, evenly spaced in log from 0.01 to 100.
        replicates: The wells at each dose.
        noise: The errors' standard deviation.
        outliers: The share of wells that are off by 30 to 60.
        seed: Fixes the result.

    Returns:
        The columns `compound`, `dose`, `response` and `true_ec50`.

    Examples:
        >>> tw.examples.dose_responses(compounds=2, doses=8, replicates=3).shape
        (48, 4)
    """
    rng, dose = np.random.default_rng(seed), np.repeat(np.geomspace(0.01, 100, doses), replicates)
    each, shape = (compounds, 1), (compounds, len(dose))
    low, high = rng.normal(5, 3, each), rng.normal(100, 4, each)
    ec50, hill = np.exp(rng.uniform(np.log(0.2), np.log(5), each)), rng.lognormal(0, 0.3, each)
    response = low + (high - low) / (1 + (dose / ec50) ** hill) + rng.normal(0, noise, shape)
    response += (rng.random(shape) < outliers) * rng.choice([-1, 1], shape) * rng.uniform(30, 60, shape)
    columns = {
        "compound": np.repeat([f"C{number + 1}" for number in range(compounds)], len(dose)),
        "dose": np.tile(dose, compounds),
        "response": response.ravel().round(1),
        "true_ec50": np.repeat(ec50, len(dose)),
    }
    return simulated(pd.DataFrame(columns))
