"""Climb to a mode by Newton's method, with derivatives from one batch of finite differences a step."""

from collections.abc import Callable

import numpy as np

MAX_STEPS = 40
PROBE = 0.05  # in posterior SDs


def find_mode(
    logp: Callable[[np.ndarray], np.ndarray], centre: np.ndarray, factor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode and the Cholesky factor of the covariance there, from rough guesses at both."""
    size = len(centre)
    unit = np.eye(size)
    pairs = (unit[:, :, None] + unit[:, None, :]).reshape(size, -1) * PROBE / 2
    lengths = np.r_[0, 2.0 ** np.arange(-8, 4)]
    for _ in range(MAX_STEPS):
        values = logp(centre[:, None] + factor @ np.column_stack([pairs, -pairs, np.zeros(size)]))
        if not np.isfinite(values).all():
            factor = factor / 4
            continue
        up, down = values[:-1].reshape(2, size, size)
        bends = (up + down - 2 * values[-1]) / PROBE**2
        hessian = 2 * bends - (np.diag(bends)[:, None] + np.diag(bends)) / 2
        curvatures, axes = np.linalg.eigh(-hessian)
        # Absolute curvatures turn a saddle into a way up, and the floor limits a step along a flat axis.
        stretch = axes / np.sqrt(np.maximum(np.abs(curvatures), 0.1))
        step = factor @ stretch @ stretch.T @ np.diag(up - down) / (2 * PROBE)
        factor = factor @ stretch
        reached = logp(centre[:, None] + step[:, None] * lengths)
        centre = centre + step * lengths[reached.argmax()]
        if reached.max() - reached[0] < 0.05:
            break
    triangle = np.linalg.qr(factor.T, mode="r").T
    return centre, triangle * np.sign(np.diag(triangle))
