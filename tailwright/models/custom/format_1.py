"""A custom model's record from a file in format 1. The earliest lack the entries that `get` reads."""

from tailwright.fitting.format_1 import UPGRADES, Format1Case, graph_fields
from tailwright.models.custom.case import CustomCase


def _upgrade(old: Format1Case) -> CustomCase:
    facts = old.facts
    return CustomCase(
        **graph_fields(old),
        **{name: facts[name] for name in ("columns", "per_row", "effects", "notes")},
        rows=old.rows(facts["rows"]),
        equations=facts["lines"],
        shared_digest=facts["graph"] if facts["shareable"] else None,
        responses=facts.get("responses", {}),
        counts=facts.get("counts", []),
        skipped=facts.get("skipped", []),
    )


UPGRADES[CustomCase] = _upgrade
