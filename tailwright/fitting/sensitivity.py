"""How much each answer owes to the priors, by power-scaling them (Kallioinen et al. 2024)."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from tailwright.errors import DataError
from tailwright.fitting.posterior import compile_model

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

POWERS, THRESHOLD = (0.99, 1.01), 0.05  # ArviZ's


def log_priors(fit: "Fit") -> dict[str, np.ndarray]:
    """Each draw's log density under every top-level prior. Group effects and latent values are not priors."""
    (program, names), draws = compile_model(fit.model, fit.case).top_priors(fit.case.latent), fit.variables
    values = program.bind(fit.case.inputs)(*(draws[name] for name in names))
    return {name: value for name, value in zip(names, values, strict=True) if np.ndim(value)}


def prior_sensitivity(fit: "Fit", priors: Sequence[str] | None) -> pd.DataFrame:
    from arviz_stats.base import array_stats

    fit.require_reliable()
    terms = log_priors(fit)
    if priors is not None:
        chosen = {
            wanted: [name for name in terms if name.startswith(wanted)] for wanted in np.atleast_1d(priors)
        }
        if unknown := [wanted for wanted, names in chosen.items() if not names]:
            raise DataError(f"There is no prior {unknown[0]!r}. The priors are on {', '.join(terms)}.")
        terms = {name: terms[name] for names in chosen.values() for name in names}
    if not terms:
        raise DataError("The model has no proper priors to scale.")
    total, draws = (
        np.sum(list(terms.values()), axis=0),
        fit.draws().drop(columns=list(fit.undetermined)).astype(float),
    )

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
