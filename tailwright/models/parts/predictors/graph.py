"""A linear predictor as PyMC variables, in coordinates where its posterior is nearly standard normal.

Centred group effects make a funnel when groups are small, and non-centred ones when they are large. Here each
group's effects are measured from their Gaussian conditional posterior, given the coefficients and SDs. That
adapts group by group and draw by draw. A smooth's bends are measured likewise. The priors are carried through
the change exactly.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tailwright.fitting.priors import Prior
from tailwright.models.parts.predictors.group_effects import add_to_rows, correlated, white_prior
from tailwright.models.parts.predictors.records import Curves, GroupEffects, LinearPredictor
from tailwright.models.parts.priors import add_lkj_shares, add_prior, add_unitless_prior

Matrix = list[list[Any]]  # small, with an expression for each entry; lower triangles have ragged rows


class SerialParameters(NamedTuple):
    tau: Any
    factor: Matrix  # the Cholesky factor of the responses' covariance
    worth_of_step: Any  # what a typical step in time adds to the effective sample size of a series' mean


def _add_coefficients(part: str, size: int, data: Mapping[str, Any]) -> Any:
    """Coefficients with independent Student-t priors, sampled as `factor` × scores about the pilot's."""

    def logp(scores: Any, centre: Any, factor: Any, prior: Any) -> Any:
        student = pm.StudentT.dist(prior[0], mu=prior[1], sigma=prior[2])
        return pt.sum(pm.logp(student, centre + factor @ scores) + pt.log(pt.diagonal(factor)))

    def random(centre: Any, factor: Any, prior: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
        nu, mu, sigma = np.moveaxis(prior, -2, 0)
        drawn = mu + sigma * rng.standard_t(nu, (*(size or ()), nu.shape[-1]))
        return np.linalg.solve(factor, (drawn - centre)[..., None])[..., 0]

    centre = pt.specify_shape(data["centre"], size)
    factor = pt.specify_shape(data["cholesky_factor"], (size, size))
    prior = pt.specify_shape(data["prior"], (3, size))
    scores = pm.CustomDist(
        f"{part}_scores", centre, factor, prior, logp=logp, random=random, signature="(p),(p,p),(k,p)->(p)"
    )
    return pm.Deterministic(f"{part}_coefficients", centre + factor @ scores)


def within(data: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in data.items() if name.startswith(prefix)}


def add_predictor(
    predictor: LinearPredictor, all_data: Mapping[str, Any], group_nu: Any, serial: SerialParameters | None
) -> Any:
    """The predictor for each row, or one number if it is only an intercept. `group_nu` is None for normal effects."""
    data = within(all_data, f"{predictor.part}_")
    coefficients = _add_coefficients(predictor.part, len(predictor.names), data)
    for curves in predictor.smooths:
        coefficients = pt.concatenate([coefficients, _add_bends(curves, all_data, coefficients)])
    varying: Any = 0
    for number, grouping in enumerate(predictor.groupings):
        own = within(all_data, f"{grouping.stem}_")
        # Each group's weighted sum of what the coefficients and the coarser groups leave unexplained.
        pull = [own["pull"][j] - own["overlap"][j] @ coefficients for j in range(len(grouping.names))]
        if number:
            pull = [
                p - pt.zeros_like(p)[own["index"]].inc(own["weighted"][j] * varying)
                for j, p in enumerate(pull)
            ]
        factor = add_covariance_factor(
            grouping.stem, grouping.sd_priors, all_data, has_units=predictor.link == "identity"
        )
        as_in_pilot = factor
        if serial and "series" in own:
            as_in_pilot, pull = _on_the_pilots_scale(factor, pull, own, serial)
        effects = correlated(factor, _add_white_effects(grouping, own, pull, as_in_pilot, group_nu))
        pm.Deterministic(f"{grouping.stem}_effects", pt.stack(effects, axis=1))
        varying = add_to_rows(varying, grouping.names, effects, own["index"], own["values"])
    eta = predictor.fixed_effects(data["matrix"], coefficients) + varying
    return eta + data["offset"] if "offset" in data else eta


def _add_bends(curves: Curves, all_data: Mapping[str, Any], earlier: Any) -> Any:
    """Each rotated bend is like a group with one effect."""
    stem, shape = curves.stem, (len(curves.names), curves.size)
    data, family = within(all_data, f"{stem}_"), curves.sd_priors[0].family
    sd = pm.Deterministic(f"{stem}_sd", add_unitless_prior(f"{stem}_sd", family, all_data, shape[:1]))[
        :, None
    ]
    root = pt.sqrt(1 + sd**2 * data["information"])
    centre = sd * (data["pull"] - data["overlap"] @ earlier).reshape(shape) / root
    score = pm.Normal(f"{stem}_score", -centre, root, shape=shape)
    return pm.Deterministic(f"{stem}_bends", data["rotation"] @ (sd * (score + centre) / root).ravel())


def _on_the_pilots_scale(
    factor: Matrix, pull: list[Any], data: Mapping[str, Any], serial: SerialParameters
) -> tuple[Matrix, list[Any]]:
    """Rescale the intercepts so that the error of a group's mean is, at every draw, what the pilot took it to be.

    A larger or slower process leaves each group's level less certain, which would otherwise make a funnel.
    """
    effective_size = data["series"] + data["steps"] * serial.worth_of_step
    covariance = [
        [
            sum(a * b for a, b in zip(row, other, strict=False)) / effective_size
            for other in serial.factor[: i + 1]
        ]
        for i, row in enumerate(serial.factor)
    ]
    for i, row in enumerate(covariance):
        row[i] += data["noise"][i]
    # Forward substitution whitens the error, and the pilot's SD then scales it.
    factor, pull = list(factor), list(pull)
    white_factor: Matrix = []
    white_means: list[Any] = []
    for i, row in enumerate(_cholesky(covariance)):
        pilot_sd = 1 / pt.sqrt(data["information"][i, i].mean())
        white_factor.append(
            [
                (factor[i][j] - sum(row[k] * white_factor[k][j] for k in range(j, i))) / row[i]
                for j in range(i + 1)
            ]
        )
        white_means.append((pull[i] * pilot_sd**2 - sum(row[k] * white_means[k] for k in range(i))) / row[i])
        factor[i], pull[i] = [entry * pilot_sd for entry in white_factor[i]], white_means[i] / pilot_sd
    return factor, pull


def _add_white_effects(
    grouping: GroupEffects, data: Mapping[str, Any], pull: list[Any], factor: Matrix, nu: Any
) -> list[Any]:
    size = len(pull)
    # The effects are factor × white. Given the data, white has precision P = I + factor' information factor.
    precision = [
        [
            float(i == j)
            + sum(
                factor[a][i] * factor[b][j] * data["information"][a, b]
                for a in range(i, size)
                for b in range(j, size)
            )
            for j in range(i + 1)
        ]
        for i in range(size)
    ]
    root = _cholesky(precision)
    centre: list[Any] = []
    for i in range(size):
        drawn_in = sum(factor[a][i] * pull[a] for a in range(i, size))
        centre.append((drawn_in - sum(root[i][j] * centre[j] for j in range(i))) / root[i][i])
    # score = root' white − centre is standard normal under the pilot, and its prior follows from white's.
    white: dict[int, Any] = {}
    for i in reversed(range(size)):
        mu = sum(root[a][i] * white[a] for a in white) - centre[i]
        distribution, parameters = white_prior(list(white.values()), nu, mu, root[i][i])
        score = distribution(f"{grouping.stem}_score{i}", **parameters, shape=data["pull"].shape[1])
        white[i] = (score - mu) / root[i][i]
    return [white[i] for i in range(size)]


def add_covariance_factor(
    name: str,
    sd_priors: Sequence[Prior],
    data: Mapping[str, Any],
    stretch: Any = None,
    has_units: bool = True,
) -> Matrix:
    """SDs times an LKJ correlation's Cholesky factor, which independent partial correlations build up."""
    size, factor = len(sd_priors), []
    for i, prior in enumerate(sd_priors):
        if has_units:
            left = pm.Deterministic(
                f"{name}_sd{i}", add_unitless_prior(f"{name}_sd{i}", prior.family, data, stretch=stretch)
            )
        else:
            left = add_prior(f"{name}_sd{i}", prior.family, data)
        row = []
        for j in range(i):
            share = add_lkj_shares(f"{name}_partial{i}{j}", data[f"{name}_cor_prior_eta"], size, j)
            row.append(left * (2 * share - 1))
            left = left * 2 * pt.sqrt(share * (1 - share))
        factor.append([*row, left])
    padded = [pt.stack([*row, *np.zeros(size - len(row))]) for row in factor]
    pm.Deterministic(f"{name}_factor", pt.stack(padded))
    return factor


def _cholesky(matrix: Matrix) -> Matrix:
    root: Matrix = []
    for i, row in enumerate(matrix):
        root.append([])
        for j, entry in enumerate(row):
            rest = entry - sum(root[i][k] * root[j][k] for k in range(j))
            root[i].append(pt.sqrt(rest) if i == j else rest / root[j][j])
    return root
