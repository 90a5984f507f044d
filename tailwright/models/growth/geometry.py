"""What follows from a sigmoid's mean function, on its own clock z = rate × (time − inflection)."""

from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np

from tailwright.fitting.case import Draws

STEP = 1e-5
TAIL = 1e-8  # this near to 0 or 1, a sigmoid is flat
NODES, WEIGHTS = np.polynomial.legendre.leggauss(12)


class Sigmoid(ABC):
    """A rise from 0 to 1 that is steepest at z = 0. `draws` hold any parameters of its own."""

    @abstractmethod
    def progress(self, z: Any, draws: Draws, library: ModuleType = np) -> Any:
        """The share of the height reached. `library` is NumPy or pytensor.tensor."""

    @abstractmethod
    def reaches(self, share: Any, draws: Draws) -> Any:
        """The inverse of `progress`."""

    def sigmoid(self, time: Any, draws: Draws, library: ModuleType = np) -> Any:
        z = draws["rate"] * (time - draws["inflection"])
        return draws.get("baseline", 0.0) + draws["height"] * self.progress(z, draws, library)

    def slope(self, z: Any, draws: Draws) -> Any:
        return (self.progress(z + STEP, draws) - self.progress(z - STEP, draws)) / (2 * STEP)

    def take_off(self, draws: Draws) -> Any:
        """Where the steepest tangent meets the baseline."""
        return -self.progress(0.0, draws) / self.slope(0.0, draws)

    def area(self, first: np.ndarray, last: np.ndarray, draws: Draws) -> np.ndarray:
        """The integral of `progress`, by Gauss–Legendre on each side of the inflection."""
        foot, top = self.reaches(TAIL, draws), self.reaches(1 - TAIL, draws)
        total = np.maximum(last, top) - np.maximum(first, top)
        for low, high in ((foot, 0), (0, top)):
            start, end = np.clip(first, low, high), np.clip(last, low, high)
            half = (end - start) / 2
            # Exponentials are several times quicker in single precision, whose error is below the rule's own.
            nodes = (start + half * (NODES[:, None] + 1)).astype(np.float32)
            total += half * (WEIGHTS @ self.progress(nodes, draws))
        return total
