"""How much each answer owes to the priors, by power-scaling them (Kallioinen et al. 2024)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from tailwright.progress import task

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

POWERS, THRESHOLD = (0.99, 1.01), 0.05  # ArviZ's


@task("Reweighting the draws")
def prior_sensitivity(fit: Fit, priors: Sequence[str] | None) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    from tailwright.fitting.log_prior import log_prior

    fit.require_reliable()
    total, draws = log_prior(fit, priors), fit.draws().drop(columns=list(fit.undetermined)).astype(float)

    def measure(rows: slice) -> np.ndarray:
        lighter, heavier = (special.softmax((power - 1) * total[rows])[None] for power in POWERS)
        return np.array(
            [
                array_stats.power_scale_sense(draws[name].to_numpy()[None, rows], lighter, heavier, *POWERS)
                for name in draws
            ]
        )

    # The measure is noisy where tails are long, so a verdict needs both halves of the draws to agree.
    sensitivity, half = measure(slice(None)), len(draws) // 2
    votes = sum(own > THRESHOLD for own in (sensitivity, measure(slice(half)), measure(slice(half, None))))
    # The derivative of the median's rank with the priors' power, which needs no moments of a heavy tail.
    ranks = (draws.rank() - 0.5) / len(draws)
    moved = 0.5 + np.log(2) * (ranks.gt(0.5).mul(total - np.mean(total), axis=0)).mean()
    return pd.DataFrame(
        {
            "quantity": draws.columns,
            "estimate": draws.median().to_numpy(),
            "with_priors_doubled": [draws[name].quantile(np.clip(moved[name], 0, 1)) for name in draws],
            "sensitivity": sensitivity,
            "verdict": np.select(
                [sensitivity <= THRESHOLD, votes < 3], ["ok", "borderline"], "leans on the priors"
            ),
        }
    )
