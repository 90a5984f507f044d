"""Put "before" ahead of "after", which the alphabet does not."""

import re
from collections.abc import Sequence

EARLY = re.compile(r"(?<![a-z])(before|pre|prior|baseline|early|earlier)(?![a-z])")
LATE = re.compile(r"(?<![a-z])(after|post|late|later)(?![a-z])")


def in_time_order(labels: Sequence[str]) -> list[str]:
    """The same order, unless some labels say early and others late. Any that say neither then go between."""
    stages = [bool(LATE.search(label.lower())) - bool(EARLY.search(label.lower())) for label in labels]
    if not {-1, 1} <= set(stages):
        return list(labels)
    return sorted(labels, key=dict(zip(labels, stages, strict=True)).__getitem__)
