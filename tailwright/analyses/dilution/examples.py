"""Simulated predictors that are measured with error."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwright.data.simulated import simulated


def noisy_predictors(
    rows: int = 300,
    *,
    slopes: float | Sequence[float] = (1.0, -0.5),
    error: float | Sequence[float] = 0.5,
    repeats: int = 1,
    noise: float = 0.7,
    uneven: float = 0.0,
    correlation: float = 0.3,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate an outcome and its predictors, which are measured with error.

    y = 2 + slopes · true values + normal noise. The true values are normal, with mean 0 and SD 1, so one
    measurement has a reliability of 1 / (1 + error²).

    Args:
        rows: How many units.
        slopes: The true slope of each predictor.
        error: The SD of one measurement's error: one for all predictors, or one for each.
        repeats: The measurements of each predictor. Above 1 they are `x1_1`, `x1_2`, ..., and `x1` is their mean.
        noise: The root mean square of the noise in `y`.
        uneven: The noise's SD is proportional to exp(uneven × `x1_true`). At 0.5 it varies sevenfold.
        correlation: Between any two true predictors.
        seed: Fixes the result. The true values stay the same as the errors and the noise are changed.

    Returns:
        The outcome `y`, the measured predictors `x1`, `x2` and so on, and their true values, such as `x1_true`.

    Examples:
        >>> tw.examples.noisy_predictors(slopes=1, repeats=2).columns.tolist()
        ['y', 'x1', 'x1_1', 'x1_2', 'x1_true']
    """
    weights = np.atleast_1d(np.asarray(slopes, dtype=float))
    count = len(weights)
    if repeats < 1 or np.size(error) not in (1, count) or np.min(error) < 0 or noise < 0:
        raise ValueError(
            "repeats must be 1 or more, error and noise 0 or more, and error one number or one for each slope."
        )
    if not -1 / max(count - 1, 1) < correlation < 1:
        raise ValueError(f"{count} predictors cannot all have a correlation of {correlation}.")
    rng = np.random.default_rng(seed)
    mixing = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(count))
    true = rng.normal(size=(rows, count)) @ mixing.T
    spread = noise * np.exp(uneven * true[:, 0] - uneven**2)
    columns = {"y": 2 + true @ weights + spread * rng.normal(size=rows)}
    measured = true + np.asarray(error) * rng.normal(size=(repeats, rows, count))
    columns |= {f"x{j + 1}": measured[..., j].mean(axis=0) for j in range(count)}
    if repeats > 1:
        columns |= {f"x{j + 1}_{k + 1}": measured[k, :, j] for j in range(count) for k in range(repeats)}
    return simulated(pd.DataFrame(columns | {f"x{j + 1}_true": true[:, j] for j in range(count)}))
