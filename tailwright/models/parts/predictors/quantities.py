"""A linear predictor's draws, on the scales of the user's own columns."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from tailwright.fitting.case import Draws
from tailwright.models.parts.predictors.records import LinearPredictor, qualified, uncentring


def quantities_of(predictor: LinearPredictor, draws: Draws) -> Iterator[tuple[str, np.ndarray]]:
    """The coefficients, each curve's SD, and the SDs and correlations of each grouping's effects."""
    part = predictor.part
    coefficients = draws[f"{part}_coefficients"] @ uncentring(predictor.centres, predictor.intercepts).T
    for name, values in zip(predictor.names, coefficients.T, strict=True):
        yield qualified(part, name), values
    for curves in predictor.smooths:
        for name, values in zip(curves.names, draws[f"{curves.stem}_sd"].T, strict=True):
            yield qualified(part, f"sd({name})"), values
    spread = "scale" if "group_nu" in draws else "sd"  # a Student-t's SD exceeds its scale
    for grouping in predictor.groupings:
        factor = grouping.to_own_scale @ draws[f"{grouping.stem}_factor"]
        sds, effects = np.linalg.norm(factor, axis=2), list(enumerate(grouping.names))
        for i, effect in effects:
            yield qualified(part, f"{spread}({effect} | {grouping.factor})"), sds[:, i]
        for (i, first), (j, second) in combinations(effects, 2):
            correlation = (factor[:, i] * factor[:, j]).sum(axis=1) / (sds[:, i] * sds[:, j])
            yield qualified(part, f"cor({first}, {second} | {grouping.factor})"), correlation
