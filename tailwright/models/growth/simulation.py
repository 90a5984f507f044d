"""New readings of a fitted growth curve."""

from typing import TYPE_CHECKING

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.models.growth import answers

if TYPE_CHECKING:
    from tailwright.models.growth.model import GrowthCurve

SPIKE = 6  # times the scale of a read's fresh noise


def limits(case: Case, saturation: float | None) -> np.ndarray:
    """The level at which each fitted read saturates. Subtracting a control makes it differ between reads."""
    stop = case.facts["fitted_reads"]
    reading, saturated = case.observed["reading"][:stop], case.observed["saturated"][:stop]
    if not saturated.any():
        return np.full(stop, np.inf if saturation is None else saturation)
    return np.where(saturated, reading, reading[saturated].max())


def simulate(model: GrowthCurve, case: Case, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """The fitted reads for each draw, as (read, draw), with errors that persist as the model's do."""
    time, limit = case.observed["time"][: case.facts["fitted_reads"]], limits(case, model.fitted_saturation)
    curve = answers.predict(model, case, draws, time, None)
    errors = answers.errors(draws, curve.shape, rng)
    if "tau" in draws:
        last_error, last_time = np.zeros(curve.shape[1]), np.full(curve.shape[1], -np.inf)
        for read, now in enumerate(time):
            carried = np.exp((last_time - now) / draws["tau"])
            is_spike = np.abs(errors[read]) > SPIKE * draws["sigma"]
            errors[read] = carried * last_error + errors[read] * np.sqrt(1 - carried**2)
            sound = ~is_spike & (curve[read] + errors[read] < limit[read])
            last_error, last_time = np.where(sound, errors[read], last_error), np.where(sound, now, last_time)
    return np.minimum(curve + errors, limit[:, None])
