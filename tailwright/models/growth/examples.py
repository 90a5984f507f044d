"""Simulated growth curves."""

import numpy as np
import pandas as pd

from tailwright.data.plates.ecoplate import ecoplate_map
from tailwright.data.plates.wells import ROW_NAMES
from tailwright.data.simulated import simulated

WELLS = np.array([f"{row}{column}" for row in ROW_NAMES[:8] for column in range(1, 13)])
# As on an EcoPlate, three blocks repeat 32 substrates, and the first is water.
SUBSTRATE = np.array([4 * row + column % 4 for row in range(8) for column in range(12)])


def growth_curves(
    curves: int = 1,
    reads: int = 30,
    *,
    hours: float = 96.0,
    noise: float = 0.03,
    correlation: float = 0.0,
    outliers: float = 0.0,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate Gompertz curves.

    Args:
        curves: How many curves.
        reads: Evenly spaced reads of each.
        hours: The length of the run.
        noise: The errors' standard deviation. Heights lie between 0.5 and 2.
        correlation: The correlation of one read's error with the next.
        outliers: The share of readings that are off by 0.3 to 1.
        seed: Fixes the result.

    Returns:
        The columns `curve`, `hours`, `signal`, `true_height`, `true_lag` and `true_max_slope`.

    Examples:
        >>> tw.examples.growth_curves(curves=3, reads=20, outliers=0.05).shape
        (60, 6)
    """
    rng = np.random.default_rng(seed)
    time = np.linspace(0, hours, reads)
    height = rng.uniform(0.5, 2.0, curves)
    lag = hours * rng.uniform(0.1, 0.35, curves)
    rate = np.exp(rng.uniform(np.log(8), np.log(20), curves)) / hours
    signal = _gompertz(time, height, lag, rate) + _errors((curves, reads), noise, correlation, outliers, rng)
    truth = {"true_height": height, "true_lag": lag, "true_max_slope": height * rate / np.e}
    frame = pd.DataFrame(
        {
            "curve": np.repeat(np.arange(1, curves + 1), reads),
            "hours": np.tile(time, curves),
            "signal": signal.ravel().round(3),
            **{name: np.repeat(values, reads) for name, values in truth.items()},
        }
    )
    return simulated(frame)


def preservative_trays(seed: int = 0) -> pd.DataFrame:
    """Simulate two 96-well trays of meat, one for each preservative, on a malfunctioning reader.

    Rosemary lets growth start 10 hours sooner than sulphite does, and reach 30% higher. The reader drifts,
    gives 3% wild readings, skips 2% and saturates at 2.4.

    Args:
        seed: Fixes the result.

    Returns:
        The columns `plate`, `well`, `hours`, `reading` and `control`.

    Examples:
        >>> tw.examples.preservative_trays()["plate"].unique().tolist()
        ['sulphite', 'rosemary']
    """
    rng = np.random.default_rng(seed)
    time = np.arange(0, 121, 4.0)
    substrates = _substrates(rng)
    trays = [
        _tray(time, substrates, gain, delay, 0.03, rng).assign(plate=plate)
        for plate, (gain, delay) in {"sulphite": (1.0, 10.0), "rosemary": (1.3, 0.0)}.items()
    ]
    return simulated(pd.concat(trays, ignore_index=True)[["plate", "well", "hours", "reading", "control"]])


def ecoplates(
    plates: int = 3,
    reads: int = 21,
    *,
    delay: float = 10.0,
    ratio: float = 0.7,
    variation: float = 0.06,
    outliers: float = 0.01,
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate EcoPlates of meat, read for 120 hours on the malfunctioning reader of `preservative_trays`.

    Args:
        plates: How many for each preservative.
        reads: Evenly spaced reads of each.
        delay: The hours by which sulphite lengthens the lag.
        ratio: The height with sulphite, as a share of that with rosemary.
        variation: Between plates, the SD of the log height, and of the lag as a share of 30 hours. A plate's
            substrates vary by as much again.
        outliers: The share of readings that are off by 0.3 to 1.
        seed: Fixes the result.

    Returns:
        The columns of `tw.read_plates`, and `preservative`, which is rosemary or sulphite.

    Examples:
        >>> tw.examples.ecoplates(plates=2)["plate"].unique().tolist()
        ['R1', 'R2', 'S1', 'S2']
    """
    rng = np.random.default_rng(seed)
    time, substrates, trays = np.linspace(0, 120, reads), _substrates(rng), []
    for name, (gain, wait) in {"rosemary": (1.0, 0.0), "sulphite": (ratio, delay)}.items():
        for number in range(1, plates + 1):
            size, late = variation * (rng.normal(size=(2, 1)) + rng.normal(size=(2, 32))[:, SUBSTRATE])
            tray = _tray(time, substrates, gain * np.exp(size), wait + 30 * late, outliers, rng)
            trays.append(tray.assign(plate=f"{name[0].upper()}{number}", preservative=name))
    frame = pd.concat(trays, ignore_index=True)[
        ["plate", "well", "hours", "reading", "preservative", "control"]
    ]
    return simulated(frame.merge(ecoplate_map().drop(columns="control"), how="left", on="well"))


def _substrates(rng: np.random.Generator) -> list[np.ndarray]:
    """Each well's yield, lag and rate, and whether its colour fades."""
    yields = np.where(rng.random(32) < 0.2, 0, rng.uniform(0.5, 1.9, 32)) * (np.arange(32) > 0)
    lags, rates = rng.gamma(3, 9, 32) + 5, rng.lognormal(np.log(0.11), 0.35, 32)
    return [values[SUBSTRATE] for values in (yields, lags, rates, rng.random(32) < 0.12)]


def _tray(
    time: np.ndarray,
    substrates: list[np.ndarray],
    gain: float | np.ndarray,
    delay: float | np.ndarray,
    outliers: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    yields, lags, rates, fades = substrates
    lag = lags + delay + rng.normal(0, 1.5, 96)
    growth = _gompertz(time, gain * yields * rng.lognormal(0, 0.06, 96), lag, rates)
    growth[fades] *= np.interp(time, (80, 120), (1, 0.45))
    background = 0.08 + _gompertz(time, np.array([0.15]), np.array([30.0]), np.array([0.06]))
    reading = background + growth + _errors(growth.shape, 0.025, 0.5, outliers, rng)
    reading = np.clip(reading, 0, 2.4).round(3)
    reading[rng.random(reading.shape) < 0.02] = np.nan
    wells = {"well": np.repeat(WELLS, len(time)), "control": np.repeat(SUBSTRATE == 0, len(time))}
    return pd.DataFrame(wells | {"hours": np.tile(time, 96), "reading": reading.ravel()})


def _gompertz(time: np.ndarray, height: np.ndarray, lag: np.ndarray, rate: np.ndarray) -> np.ndarray:
    return height[:, None] * np.exp(-np.exp(1 + rate[:, None] * (lag[:, None] - time)))


def _errors(
    shape: tuple[int, ...], noise: float, correlation: float, outliers: float, rng: np.random.Generator
) -> np.ndarray:
    errors = rng.normal(0, noise, shape)
    for read in range(1, shape[1]):
        errors[:, read] = correlation * errors[:, read - 1] + np.sqrt(1 - correlation**2) * errors[:, read]
    wild = rng.choice([-1, 1], shape) * rng.uniform(0.3, 1.0, shape)
    return errors + wild * (rng.random(shape) < outliers)
