"""The exact optimum of ridge regression under a Pearson bound."""

import numpy as np

HALVINGS = 110


def optimal_fit(eigenvalues: np.ndarray, outcome: np.ndarray, alpha: float, bound: float) -> np.ndarray:
    """Minimise RSS + alpha·|b|², for a bound that ordinary ridge exceeds.

    The squared bound is a single quadratic constraint, so a stationary point is the global optimum if the
    Lagrangian is convex there. Those points lie along (kXᵀX + αI)⁻¹Xᵀy, with k = 1 − multiplier·bound², and the
    constraint falls along them: hence a bisection.

    Args:
        eigenvalues: Of XᵀX, largest first.
        outcome: The coordinates, on X's left singular vectors, of the centred outcome scaled to length 1.

    Returns:
        The fitted values, in those coordinates and up to their scale.
    """
    penalties = alpha / eigenvalues
    fit = outcome / (1 + penalties)
    if bound < 1e-9 or len(outcome) == 1:  # here scaling is optimal
        return fit

    def shortfall(fit: np.ndarray) -> float:
        """How much larger the residual sum of squares would have to be to meet the bound."""
        along = 1 - outcome @ fit
        return max(along, 0) ** 2 / bound**2 - (2 * along - 1 + fit @ fit)

    low, high = 0.0, 1 + penalties[1]
    with np.errstate(all="ignore"):
        for _ in range(HALVINGS):
            middle = (low + high) / 2
            if middle in (low, high):
                break
            diagonal, multiplier = 1 - middle + penalties, middle / bound**2
            direction = outcome / diagonal
            pivot = 1 + multiplier * (outcome @ direction)
            trial = direction * (1 - middle + multiplier) / pivot
            if (diagonal[0] > 0 or pivot < 0) and shortfall(trial) > 0:
                low, fit = middle, trial
            else:
                high = middle

    if (missing := shortfall(fit)) > 1e-6 * (fit @ fit):
        # Convexity ended first, as in a balanced design. The rest lies along the Lagrangian's flat direction.
        flat = np.zeros(len(fit))
        flat[:2] = (outcome[1], -outcome[0]) if outcome[:2].any() else (1, 0)
        flat /= np.linalg.norm(flat)
        lean = flat @ fit
        fit = fit + flat * (np.copysign(np.sqrt(lean**2 + missing), lean) - lean)
    return fit
