"""What a test of residuals finds, and the allowance for making several."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEVEL = 0.05


@dataclass(frozen=True)
class Outcome:
    test: str
    statistic: float
    p_value: float
    effect_size: float
    slight: bool  # whether an effect of this size hardly matters, however significant
    meaning: str  # the effect size in words
    variable: str = ""  # the one that was tested, if a model observes several

    @property
    def name(self) -> str:
        return f"{self.test} of {self.variable}" if self.variable else self.test

    def verdict(self, adjusted_p: float) -> str:
        return "ok" if adjusted_p > LEVEL else "slight departure" if self.slight else "misfit"


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    """P-values that hold the chance of any false alarm to their level, however the tests are related."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def two_sided(lower_tail: float, upper_tail: float) -> float:
    return float(np.clip(2 * min(lower_tail, upper_tail), 0, 1))
