"""Read the river cases of files in format 1."""

from typing import Any

import numpy as np

from tailwright.fitting.format_1 import UPGRADES, Format1Case
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.format_1 import encoder_from
from tailwright.models.river.case import RiverCase
from tailwright.models.river.covariates import Covariates

ARRAYS = ("time", "result", "censor", "channel", "design")
FACTS = ("series", "units", "flows", "time_unit", "dated", "travel", "notes", "scale", "latent")


def upgrade(old: Format1Case) -> RiverCase:
    saved: dict[str, Any] = old.facts | old.observed
    design = old.facts["design"]
    centres, scales = np.array(design["centres"]), np.array(design["scales"])
    settings = {name: np.array(values) for name, values in design["settings"].items()}
    return RiverCase(
        inputs=old.inputs,
        rows=old.rows(old.facts["rows"]),
        graph_digest=old.facts.get("graph"),
        covariates=Covariates(design["names"], centres, scales, encoder_from(design["memory"]), settings),
        priors={name: Prior(**prior) for name, prior in old.facts["priors"].items()},
        **{name: saved[name] for name in ARRAYS + FACTS},
    )


UPGRADES[RiverCase] = upgrade
