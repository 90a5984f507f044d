"""The ordinary tests of paired samples, as a sanity check beside a model.

scipy.stats has them too, but importing it would add over a tenth to the time of a report.
"""

import numpy as np
import pandas as pd
from scipy import special

from tailwright.diagnostics.residuals.outcome import two_sided


def paired_t(differences: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The statistic, its p-value, and the mean with its 95% interval."""
    degrees, mean = len(differences) - 1, differences.mean()
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    statistic = mean / error if error else np.sign(mean) * 1e300
    reach = special.stdtrit(degrees, 0.975) * error
    return statistic, 2 * special.stdtr(degrees, -abs(statistic)), mean + np.array([0, -reach, reach])


def signed_rank(differences: np.ndarray) -> tuple[float, float]:
    """Wilcoxon's z and its p-value. Zeros take ranks, as Pratt advised, and ties share them."""
    # Rounding keeps equal differences equal after a subtraction.
    sizes = np.round(np.abs(differences) / (np.abs(differences).max() or 1), 13)
    signed = np.sign(differences) * (sizes > 0) * pd.Series(sizes).rank().to_numpy()
    z = signed.sum() / (np.sqrt(signed @ signed) or 1)
    return z, two_sided(special.ndtr(z), special.ndtr(-z))


def certain_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """From (pair, [lowest, highest]) ranges: the least that the difference can be, or 0 if its sign is unknown."""
    return np.maximum(second[:, 0] - first[:, 1], 0) + np.minimum(second[:, 1] - first[:, 0], 0)
