"""Climb to a mode by Newton's method, with derivatives from one batch of finite differences a step."""

from collections.abc import Callable

import numpy as np

from tailwright.finite_differences import local_quadratic

MAX_STEPS = 40
PROBE = 0.05  # in posterior SDs


def find_mode(
    logp: Callable[[np.ndarray], np.ndarray], centre: np.ndarray, factor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mode and the Cholesky factor of the covariance there, from rough guesses at both."""
    lengths = np.r_[0, 2.0 ** np.arange(-8, 4)]

    def nearby(offsets: np.ndarray) -> np.ndarray:
        return logp(centre[:, None] + factor @ offsets.T)

    for _ in range(MAX_STEPS):
        with np.errstate(invalid="ignore"):
            _, rises, hessian = local_quadratic(nearby, len(centre), PROBE)
        if not np.isfinite(hessian).all():
            factor = factor / 4
            continue
        curvatures, axes = np.linalg.eigh(-hessian)
        # Absolute curvatures turn a saddle into a way up, and the floor limits a step along a flat axis.
        stretch = axes / np.sqrt(np.maximum(np.abs(curvatures), 0.1))
        step = factor @ stretch @ stretch.T @ rises / (2 * PROBE)
        factor = factor @ stretch
        reached = logp(centre[:, None] + step[:, None] * lengths)
        centre = centre + step * lengths[reached.argmax()]
        if reached.max() - reached[0] < 0.05:
            break
    triangle = np.linalg.qr(factor.T, mode="r").T
    return centre, triangle * np.sign(np.diag(triangle))
