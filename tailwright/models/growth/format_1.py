"""Read a growth curve's case from a file in format 1."""

from tailwright.fitting.format_1 import UPGRADES, Format1Case
from tailwright.fitting.priors import Prior
from tailwright.models.growth.case import GrowthCase


def upgrade(old: Format1Case) -> GrowthCase:
    arrays = ("time", "reading", "saturated", "smooth", "measured")
    facts = ("time_unit", "notes", "signal", "noise", "turn", "fitted_reads")
    fields = {name: old.facts[name] for name in facts} | {name: old.observed.get(name) for name in arrays}
    return GrowthCase(
        inputs=old.inputs,
        rows=old.rows(old.facts["rows"]),
        graph_digest=old.facts.get("graph"),
        priors={name: Prior(**prior) for name, prior in old.facts["priors"].items()},
        floor=float(old.inputs["floor"]),
        **fields,
    )


UPGRADES[GrowthCase] = upgrade
