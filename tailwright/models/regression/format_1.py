"""Read a proportion's case from a file in format 1."""

from typing import Any

import numpy as np

from tailwright.fitting.format_1 import UPGRADES, Format1Case
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.format_1 import encoder_from
from tailwright.models.parts.predictors.records import GroupEffects, LinearPredictor, StoredColumn
from tailwright.models.regression.case import RegressionCase, term_inputs

OLD_TERM_INPUTS = (
    "y",
    "inside_rows",
    "is_zero",
    "is_one",
    "zero_rows",
    "one_rows",
    "zero_limit",
    "one_limit",
)


def _upgrade(old: Format1Case) -> RegressionCase:
    facts, kept = old.facts, (name for name in old.inputs if name not in OLD_TERM_INPUTS)
    case = RegressionCase(
        inputs={name.replace("_colouring", "_cholesky_factor"): old.inputs[name] for name in kept},
        rows=old.rows(facts.get("rows_given", int(old.observed["position"].max()) + 1)),
        dims=facts["dims"],
        coords=facts["coords"],
        graph_digest=facts.get("graph"),
        columns={
            name: StoredColumn(old.observed[f"column {name}"], own) for name, own in facts["columns"].items()
        },
        encoder=encoder_from(facts["encoder"]),
        predictors={part: _predictor(part, own) for part, own in facts["parts"].items()},
        y=old.observed["y"],
        limits=facts["limits"],
        notes=facts["notes"],
    )
    case.inputs.update(term_inputs(case.terms))
    return case


def _predictor(part: str, facts: dict[str, Any]) -> LinearPredictor:
    return LinearPredictor(
        part=part,
        link="log" if part == "precision" else "logit",
        names=facts["names"],
        centres=np.array(facts["centres"]),
        priors=[Prior(**prior) for prior in facts["priors"]],
        unsupported=facts["unsupported"],
        groupings=[_grouping(f"{part}_group{number}", own) for number, own in enumerate(facts["groupings"])],
    )


def _grouping(stem: str, facts: dict[str, Any]) -> GroupEffects:
    priors = {name: Prior(**prior) for name, prior in facts["priors"].items()}
    return GroupEffects(
        stem=stem,
        position=facts["position"],
        factor=facts["name"],
        labels=facts["labels"],
        names=facts["effects"],
        centres=np.array(facts["centres"]),
        scales=np.array(facts["scales"]),
        sd_priors=[priors[f"sd{i}"] for i in range(len(facts["effects"]))],
        correlation_prior=priors.get("cor"),
    )


UPGRADES[RegressionCase] = _upgrade
