"""Missing values of predictors as PyMC variables."""

from collections.abc import Mapping, Sequence
from typing import Any

import pymc as pm
import pytensor.tensor as pt

from tailwright.models.parts.predictors.graph import within
from tailwright.models.parts.predictors.records import Gaps


def add_gaps(
    every: Sequence[Gaps],
    all_data: Mapping[str, Any],
    eta: Mapping[str, Any],
    coefficients: Mapping[str, Any],
) -> dict[str, Any]:
    """Each part's linear predictor, with the missing values in place of the table's guesses."""
    eta = dict(eta)
    departures: list[Any] = []
    for gaps in every:
        data = within(all_data, f"{gaps.stem}_")
        departures.append(_add_departures(gaps.stem, data, departures))
        for part, slopes in gaps.slopes.items():
            own = within(data, f"{part}_")
            moved = departures[-1][own["unknown"]]
            change = gaps.change(own["slopes"].swapaxes(0, 1), moved, coefficients[part], len(slopes))
            eta[part] = eta[part][own["rows"]].inc(change)
    return eta


def _add_departures(stem: str, data: Mapping[str, Any], earlier: Sequence[Any]) -> Any:
    """The regression's parameters start from their posterior, under flat priors, given the complete rows."""
    half, count = data["freedom"] / 2, data["gaps"].shape[0]
    sigma = data["sigma"] / pt.sqrt(pm.Gamma(f"{stem}_precision", half, half))
    shifts = sigma * pm.Normal(f"{stem}_regression", shape=data["design"].shape[1])
    means = data["design"] @ shifts
    for number, departures in enumerate(earlier):
        slope = data[f"slope{number}"][0] + data[f"slope{number}"][1:] @ shifts
        moved = departures[data[f"from{number}"]] * data[f"share{number}"]
        means = means[data[f"to{number}"]].inc(slope * moved)
    if earlier:
        pm.Potential(f"{stem}_known", pm.logp(pm.Normal.dist(means[count:], sigma), data["errors"]).sum())
    return pm.Deterministic(
        f"{stem}_departures", means[:count] + sigma * pm.Normal(f"{stem}_scores", shape=count)
    )
