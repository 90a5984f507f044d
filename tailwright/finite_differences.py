"""The slopes and curvatures for a step of Newton's method, from one batch of evaluations."""

from collections.abc import Callable

import numpy as np


def local_quadratic(
    function: Callable[[np.ndarray], np.ndarray], size: int, step: float = 1.0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A function's height at zero, its central differences f(step) − f(−step) along each axis, and its Hessian.

    `function` takes (point, axis) and gives (..., point), so that many functions can be differenced at once.
    """
    unit, (rows, columns) = np.eye(size), np.triu_indices(size, 1)
    directions = np.concatenate([unit, (unit[rows] + unit[columns]) / 2]) * step
    values = function(np.concatenate([directions, -directions, np.zeros((1, size))]))
    up, down, height = values[..., : len(directions)], values[..., len(directions) : -1], values[..., -1]
    bends = (up + down - 2 * height[..., None]) / step**2
    hessian = bends[..., :size, None] * unit
    across = 2 * bends[..., size:] - (bends[..., rows] + bends[..., columns]) / 2
    hessian[..., rows, columns] = hessian[..., columns, rows] = across
    return height, (up - down)[..., :size], hessian
