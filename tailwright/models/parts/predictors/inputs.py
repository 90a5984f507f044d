"""The numbers that a linear predictor's graph reads: its data, and what the pilot says of each of its unknowns."""

import numpy as np

from tailwright.models.parts.predictors.pilot import Groups, Pilot, PilotDesign, States
from tailwright.models.parts.predictors.records import Curves, LinearPredictor
from tailwright.models.parts.priors import prior_inputs

type Inputs = dict[str, np.ndarray]


def predictor_inputs(
    predictor: LinearPredictor, design: PilotDesign, pilot: Pilot, process: States | None
) -> Inputs:
    """The coefficients come first, then the smooths, then the groupings. Each is measured given those before it."""
    start = len(predictor.names)
    precision = pilot.given_earlier(start)[:-1, :-1] + np.diag(pilot.penalties[:start])
    own = {
        "matrix": design.matrix,
        "centre": pilot.coefficients[:start],
        "cholesky_factor": np.linalg.inv(np.linalg.cholesky(precision, upper=True)),
    }
    stems = {predictor.part: own | ({"offset": design.offset} if np.ndim(design.offset) else {})}
    for curves in predictor.smooths:
        stems[curves.stem] = _smooth_inputs(curves, pilot, start)
        start += curves.size * len(curves.names)
    for number, grouping in enumerate(predictor.groupings):
        priors = {f"sd{i}": prior for i, prior in enumerate(grouping.sd_priors)}
        priors |= {"cor": grouping.correlation_prior} if grouping.correlation_prior else {}
        stems[grouping.stem] = _group_inputs(number, design, pilot, process) | prior_inputs(priors)
        is_finest = grouping is predictor.groupings[-1]
        has_intercepts = grouping.names[0] == "Intercept" or grouping.intercepts is not None
        if process and is_finest and has_intercepts:
            stems[grouping.stem] |= _series_inputs(design.groupings[number], pilot, process)
    return {f"{stem}_{name}": values for stem, inputs in stems.items() for name, values in inputs.items()}


def _smooth_inputs(curves: Curves, pilot: Pilot, start: int) -> Inputs:
    """A rotation leaves the bends' prior as it is, and this one makes what the data say of each independent."""
    count, size = len(curves.names), curves.size
    moments = pilot.given_earlier(start + count * size)[start:-1]
    rotation, information = np.zeros((count * size, count * size)), np.empty((count, size))
    for curve in range(count):
        own = slice(curve * size, (curve + 1) * size)
        information[curve], rotation[own, own] = np.linalg.eigh(moments[:, start:-1][own, own])
    each = [prior_inputs({"sd": prior}) for prior in curves.sd_priors]
    return {name: np.array([own[name] for own in each]) for name in each[0]} | {
        "rotation": rotation,
        "information": np.maximum(information, 0),
        "pull": rotation.T @ moments[:, -1],
        "overlap": rotation.T @ moments[:, :start],
    }


def _is_nested(inner: np.ndarray, outer: Groups) -> bool:
    return len(np.unique(inner.astype(np.int64) * outer.count + outer.index)) == len(np.unique(inner))


def _group_inputs(number: int, design: PilotDesign, pilot: Pilot, process: States | None) -> Inputs:
    """What the pilot says each group's rows tell of its effects, with what lies inside the group integrated out."""
    groups, weights = design.groupings[number], pilot.weights
    weighted = groups.values.T * weights
    if process and _is_nested(process.series[process.index], groups):
        weighted = process.discounted(weights, groups.values).T
        weights = np.abs(process.discounted(weights, np.ones((len(weights), 1)))[:, 0])
    elif process:  # a group that cuts across series meets the process as more noise
        weights = weights / (1 + weights * process.innovations[process.index])
        weighted = groups.values.T * weights
    for finer, variances in list(zip(design.groupings, pilot.variances, strict=True))[:number:-1]:
        if finer.count > groups.count and _is_nested(finer.index, groups):
            discount = 1 + variances[0] * finer.total(weights)[finer.index]
            weights, weighted = weights / discount, weighted / discount
    information = np.array([[groups.total(row * other) for other in groups.values.T] for row in weighted])
    return {
        "index": groups.index.astype(np.int32),
        "values": groups.values.T,
        "weighted": weighted,
        "information": _positive(information) if process else information,
        "pull": np.array([groups.total(row * (pilot.response - design.offset)) for row in weighted]),
        "overlap": np.array(
            [np.transpose([groups.total(row * column) for column in design.matrix.T]) for row in weighted]
        ),
    }


def _series_inputs(groups: Groups, pilot: Pilot, process: States) -> Inputs:
    """If groups hold whole series: what an average one has, from which the error of its mean follows."""
    if not _is_nested(process.series[process.index], groups):
        return {}
    series, occasions = len(np.unique(process.series)), len(process.series) // process.width
    weights = np.bincount(process.index // occasions, pilot.weights, process.width)
    return {
        "series": np.array(series / groups.count),
        "steps": np.array((occasions - series) / groups.count),
        "noise": groups.count / weights,
    }


def _positive(information: np.ndarray) -> np.ndarray:
    """The nearest (effect, effect, group) matrices with no negative eigenvalue."""
    sizes, directions = np.linalg.eigh((information.T + information.T.swapaxes(1, 2)) / 2)
    return np.einsum("gik,gk,gjk->ijg", directions, np.maximum(sizes, 0), directions)
