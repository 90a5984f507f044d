"""One linear predictor's data and priors. A model has one for its location and precision, and for zeros and ones."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder, dependent_columns, require_independent
from tailwright.models.parts.formulas.formula import Formula, Grouping, term_name
from tailwright.models.parts.pilot import Groups, Pilot, Working, run_pilot
from tailwright.models.parts.priors import prior_inputs
from tailwright.naming import quote

MAX_EFFECTS_PER_GROUP = 6
MAX_GROUP_EFFECTS = 30_000
SLOPE_SCALES = {"location": 2.0, "precision": 1.0, "zero": 1.25, "one": 1.25}
INTERCEPT = Prior("StudentT", nu=4, mu=0, sigma=2.5)
DEFAULT_SD = Prior("HalfStudentT", nu=4, sigma=1.5)
DEFAULT_CORRELATION = Prior("LKJ", eta=2)


def qualified(part: str, name: str) -> str:
    return name if part == "location" else f"{part}: {name}"


def without_levels(name: str) -> str:
    return re.sub(r"\[.*?\](?=:|$| \|)", "", name)


@dataclass(frozen=True)
class Predictor:
    inputs: dict[str, np.ndarray]
    facts: dict[str, Any]
    pilot: Pilot


def prepare_predictor(
    part: str,
    formula: Formula,
    table: pd.DataFrame,
    rows: np.ndarray,
    encoder: Encoder,
    priors: Mapping[str, Prior],
    intercept_prior: Prior,
    working: Working,
    start: np.ndarray,
) -> Predictor:
    """Scales come from the whole table; the likelihood, and so the pilot, only from `rows`."""
    matrix, names = encoder.matrix(formula.terms, table)
    require_independent(matrix, names)
    has_intercept = () in formula.terms
    centres = matrix.mean(axis=0) * (np.arange(len(names)) > 0) * has_intercept
    unsupported = [names[column] for column in dependent_columns(matrix[rows])]
    matrix -= centres
    # Scaling by the spread that other columns leave keeps a prior wide enough for x beside x², or g beside g:x.
    lengths = np.linalg.norm(matrix, axis=0)
    spreads = (
        lengths
        / np.linalg.norm(np.linalg.inv(np.linalg.qr(matrix / lengths, "r")), axis=1)
        / np.sqrt(len(table))
    )
    chosen = []
    for name, spread in zip(names, spreads, strict=True):
        default = (
            intercept_prior
            if name == "Intercept"
            else Prior("Normal", mu=0, sigma=SLOPE_SCALES[part] / spread)
        )
        chosen.append(_choose(priors, default, qualified(part, name), qualified(part, without_levels(name))))
    student = np.array([_as_student(prior) for prior in chosen]).T

    matrix = matrix[rows]
    described = sorted(
        (_groups(part, *numbered, table, rows, encoder, priors) for numbered in enumerate(formula.groupings)),
        key=lambda pair: pair[0].count,
    )
    groupings = [groups for groups, _ in described]
    if (total := sum(groups.count * groups.values.shape[1] for groups in groupings)) > MAX_GROUP_EFFECTS:
        raise DataError(f"The model has {total:,} group effects, and the limit is {MAX_GROUP_EFFECTS:,}.")
    pilot = run_pilot(matrix, groupings, student[1:], working, start)
    whitening = np.linalg.cholesky(pilot.precision, upper=True)
    inputs = {
        "matrix": matrix,
        "prior": student,
        "centre": pilot.coefficients,
        "colouring": np.linalg.inv(whitening),
    }
    for number, (_, facts) in enumerate(described):
        own = _group_inputs(number, groupings, matrix, pilot)
        own |= prior_inputs({name: Prior(**prior) for name, prior in facts["priors"].items()})
        inputs |= {f"group{number}_{name}": values for name, values in own.items()}
    facts = {
        "names": names,
        "centres": centres.tolist(),
        "priors": [prior.to_json() for prior in chosen],
        "unsupported": unsupported,
        "groupings": [facts for _, facts in described],
    }
    return Predictor(
        {f"{part}_{name}": np.ascontiguousarray(v) if v.ndim else v for name, v in inputs.items()},
        facts,
        pilot,
    )


def _choose(priors: Mapping[str, Prior], default: Prior, *names: str) -> Prior:
    return next((priors[name] for name in names if name in priors), default)


def _as_student(prior: Prior) -> tuple[float, float, float]:
    """Degrees of freedom, centre and scale: one vector of Student-t priors then serves every coefficient."""
    given = dict(prior.parameters)
    if prior.family == "Cauchy":
        return 1.0, given["alpha"], given["beta"]
    return given.get("nu", 1e8), given["mu"], given["sigma"]


def _groups(
    part: str,
    position: int,
    grouping: Grouping,
    table: pd.DataFrame,
    rows: np.ndarray,
    encoder: Encoder,
    priors: Mapping[str, Prior],
) -> tuple[Groups, dict[str, Any]]:
    name = term_name(grouping.factor)
    index, labels = encoder.groups(grouping.factor, table)
    if len(labels) == 1:
        raise DataError(
            f"{name} has a single group, {quote(labels[0])}, so variation between groups cannot be estimated. "
            f"Take (... | {name}) out of the formula."
        )
    if len(labels) == len(table):
        raise DataError(
            f"Every row has its own {name}, so its effect cannot be told from the noise. Take it out."
        )
    values, effects = encoder.matrix(grouping.terms, table)
    if len(effects) > MAX_EFFECTS_PER_GROUP:
        raise DataError(
            f"Each {name} has {len(effects)} correlated effects, and the limit is {MAX_EFFECTS_PER_GROUP}. "
            f"For a factor, write (1 | {name}) + (1 | {name}:factor)."
        )
    require_independent(values, effects)
    centres = values.mean(axis=0) * (np.arange(len(effects)) > 0) * (() in grouping.terms)
    scales = np.sqrt(((values - centres) ** 2).mean(axis=0))
    chosen = {}
    for number, effect in enumerate(effects):
        options = (f"sd({effect} | {name})", f"sd({without_levels(effect)} | {name})", "sd")
        chosen[f"sd{number}"] = _choose(priors, DEFAULT_SD, *(qualified(part, option) for option in options))
    if len(effects) > 1:
        chosen["cor"] = _choose(priors, DEFAULT_CORRELATION, qualified(part, "cor"))
    facts = {
        "position": position,
        "name": name,
        "labels": labels,
        "effects": effects,
        "centres": centres.tolist(),
        "scales": scales.tolist(),
        "priors": {key: prior.to_json() for key, prior in chosen.items()},
    }
    return Groups(index[rows], len(labels), ((values - centres) / scales)[rows]), facts


def _group_inputs(
    number: int, groupings: list[Groups], matrix: np.ndarray, pilot: Pilot
) -> dict[str, np.ndarray]:
    """What the pilot says each group's rows tell of its effects, with finer groups inside it integrated out."""
    groups, weights = groupings[number], pilot.weights
    for finer, variances in list(zip(groupings, pilot.variances, strict=True))[:number:-1]:
        pairs = np.unique(finer.index.astype(np.int64) * groups.count + groups.index)
        if len(pairs) == len(np.unique(finer.index)) and finer.count > groups.count:
            weights = weights / (1 + variances[0] * finer.total(weights)[finer.index])
    weighted = groups.values.T * weights
    return {
        "index": groups.index.astype(np.int32),
        "values": groups.values.T,
        "weighted": weighted,
        "information": np.array(
            [[groups.total(row * other) for other in groups.values.T] for row in weighted]
        ),
        "pull": np.array([groups.total(row * pilot.response) for row in weighted]),
        "overlap": np.array(
            [np.transpose([groups.total(row * column) for column in matrix.T]) for row in weighted]
        ),
    }
