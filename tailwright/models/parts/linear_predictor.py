"""A linear predictor as PyMC variables, in coordinates where its posterior is nearly standard normal.

Centred group effects make a funnel when groups are small, and non-centred ones when they are large. Here each
group's effects are measured from their Gaussian conditional posterior, given the coefficients and SDs. That
adapts group by group and draw by draw. The priors are carried through the change exactly.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from tailwright.models.parts.priors import add_prior

Matrix = list[list[Any]]  # small, with an expression for each entry; lower triangles have ragged rows


def _add_coefficients(part: str, size: int, data: Mapping[str, Any]) -> Any:
    """Coefficients with independent Student-t priors, sampled as `colouring` × scores about the pilot's."""

    def logp(scores: Any, centre: Any, colouring: Any, prior: Any) -> Any:
        student = pm.StudentT.dist(prior[0], mu=prior[1], sigma=prior[2])
        return pt.sum(pm.logp(student, centre + colouring @ scores) + pt.log(pt.diagonal(colouring)))

    def random(centre: Any, colouring: Any, prior: Any, rng: np.random.Generator, size: Any) -> np.ndarray:
        nu, mu, sigma = np.moveaxis(prior, -2, 0)
        drawn = mu + sigma * rng.standard_t(nu, (*(size or ()), nu.shape[-1]))
        return np.linalg.solve(colouring, (drawn - centre)[..., None])[..., 0]

    centre = pt.specify_shape(data["centre"], size)
    colouring, prior = (
        pt.specify_shape(data["colouring"], (size, size)),
        pt.specify_shape(data["prior"], (3, size)),
    )
    scores = pm.CustomDist(
        f"{part}_scores", centre, colouring, prior, logp=logp, random=random, signature="(p),(p,p),(k,p)->(p)"
    )
    return pm.Deterministic(f"{part}_coefficients", centre + colouring @ scores)


def _within(data: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in data.items() if name.startswith(prefix)}


def add_predictor(part: str, facts: Mapping[str, Any], all_data: Mapping[str, Any], group_nu: Any) -> Any:
    """The predictor for each row, or one number if it is only an intercept. `group_nu` is None for normal effects."""
    data = _within(all_data, f"{part}_")
    coefficients = _add_coefficients(part, len(facts["names"]), data)
    fixed = coefficients[0] if facts["names"] == ["Intercept"] else data["matrix"] @ coefficients
    varying: Any = None
    for number, grouping in enumerate(facts["groupings"]):
        own = _within(data, f"group{number}_")
        size = len(grouping["effects"])
        pull = [own["pull"][j] - own["overlap"][j] @ coefficients for j in range(size)]
        if varying is not None:
            pull = [
                p - pt.zeros_like(p)[own["index"]].inc(own["weighted"][j] * varying)
                for j, p in enumerate(pull)
            ]
        effects = _add_effects(f"{part}_group{number}", grouping, own, pull, group_nu)
        for j, (name, effect) in enumerate(zip(grouping["effects"], effects, strict=True)):
            term = effect[own["index"]] if name == "Intercept" else effect[own["index"]] * own["values"][j]
            varying = term if varying is None else varying + term
    return fixed if varying is None else fixed + varying


def _add_effects(
    name: str, grouping: Mapping[str, Any], data: Mapping[str, Any], pull: list[Any], nu: Any
) -> list[Any]:
    size, count = len(pull), data["pull"].shape[1]
    factor = _add_covariance_factor(name, grouping["priors"], data, size)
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
        if nu is None:
            score = pm.Normal(f"{name}_score{i}", mu, root[i][i], shape=count)
        else:  # a multivariate t, one coordinate at a time
            stretch = pt.sqrt((nu + sum(w**2 for w in white.values())) / (nu + len(white)))
            score = pm.StudentT(
                f"{name}_score{i}", nu=nu + len(white), mu=mu, sigma=root[i][i] * stretch, shape=count
            )
        white[i] = (score - mu) / root[i][i]
    effects = [sum(factor[i][j] * white[j] for j in range(i + 1)) for i in range(size)]
    pm.Deterministic(f"{name}_effects", pt.stack(effects, axis=1))
    return effects


def _add_covariance_factor(
    name: str, priors: Mapping[str, Any], data: Mapping[str, Any], size: int
) -> Matrix:
    """SDs times an LKJ correlation's Cholesky factor, which independent partial correlations build up."""
    factor = []
    for i in range(size):
        left = add_prior(f"sd{i}", priors[f"sd{i}"]["family"], data, variable=f"{name}_sd{i}")
        row = []
        for j in range(i):
            shape = data["cor_prior_eta"] + (size - 2 - j) / 2
            share = pm.Beta(f"{name}_partial{i}{j}", shape, shape)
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
