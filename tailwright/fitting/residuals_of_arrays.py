"""`tw.residuals`: residuals from any model's simulations."""

from typing import Any

import numpy as np
import pandas as pd

from tailwright.diagnostics.residuals.scores import SIMULATIONS, from_simulations
from tailwright.errors import DataError
from tailwright.fitting.residual_rows import Rows
from tailwright.fitting.residuals import MIN_ROWS, Residuals
from tailwright.progress import task

MIN_SIMULATIONS = 20


@task("Computing residuals")
def residuals(observed: Any, simulated: Any, *, predicted: Any = None, seed: int = 0) -> Residuals:
    """Find where each observation falls among its simulations, which may come from any model.

    Args:
        observed: One value a row. A row with NaN gets a NaN residual.
        simulated: The model's simulations of the same rows, as (rows, simulations).
        predicted: The model's prediction for each row. By default, the mean of the row's values.
        seed: Fixes how ties are broken.

    Returns:
        The `Residuals`, which are uniform on (0, 1) if the model is right.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(1)
        >>> simulated = rng.poisson(4, size=(200, 250))
        >>> tw.residuals(rng.poisson(4, 200), simulated).verdict
        'ok'
        >>> tw.residuals(rng.negative_binomial(1, 0.2, 200), simulated).verdict
        'misfit'
    """
    values, simulations = _floats(observed, "observed"), _floats(simulated, "simulated")
    _check_shapes(values, simulations)
    labels = observed.index if isinstance(observed, pd.Series) else pd.RangeIndex(len(values))
    used = np.flatnonzero(~np.isnan(values))
    if len(used) < MIN_ROWS:
        raise DataError(f"Residuals need at least {MIN_ROWS} observed values, and there are {len(used)}.")
    rows, left_out = Rows(len(values), used, labels[used]), len(values) - len(used)
    values, simulations = values[used], simulations[used] if left_out else simulations
    if np.isinf(values).any():
        raise DataError(t"observed is infinite at {rows.name(np.isinf(values))}. Correct it, or make it NaN.")
    if (faulty := ~np.isfinite(simulations.sum(axis=1))).any():
        raise DataError(
            t"simulated holds NaN or infinity at {rows.name(faulty)}. "
            t"Drop those simulations, or find out why the model makes them."
        )
    if not any(map(np.ptp, simulations)):
        raise DataError("Every simulation is the same. Simulate new observations, not their expected values.")
    predictions = None if predicted is None else rows.numbers(predicted, "predicted")[1]
    scores = from_simulations(values, simulations, predictions, np.random.default_rng(seed))
    notes = (f"Rows with no observed value have no residual: {left_out:,}.",) if left_out else ()
    return Residuals("simulated", scores, rows, lambda _: simulations, seed, notes)


def _floats(given: Any, name: str) -> np.ndarray:
    try:
        if isinstance(given, pd.Series | pd.DataFrame):
            given = given.to_numpy(dtype=float, na_value=np.nan)
        # In C order a row's sum rounds alike wherever the row is.
        return np.asarray(np.ma.filled(np.ma.asarray(given, dtype=float), np.nan), order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be an array of numbers ({error}).") from error


def _check_shapes(observed: np.ndarray, simulated: np.ndarray) -> None:
    if observed.ndim != 1:
        raise DataError(f"observed must have shape (rows,), not {observed.shape}.")
    rows = len(observed)
    if simulated.ndim != 2 or len(simulated) != rows:
        hint = ""
        if simulated.ndim > 1 and simulated.shape[-1] == rows:
            hint = f" Its rows come last: pass simulated.reshape(-1, {rows}).T."
        raise DataError(
            f"observed has {rows:,} rows, so simulated must have shape ({rows}, simulations), "
            f"not {simulated.shape}.{hint}"
        )
    if simulated.shape[1] < MIN_SIMULATIONS:
        raise DataError(
            f"Too few simulations: there are {simulated.shape[1]}, and the tests need at least "
            f"{MIN_SIMULATIONS}. {SIMULATIONS} is a good number."
        )
