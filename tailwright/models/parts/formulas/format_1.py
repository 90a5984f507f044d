"""Read an encoder from a file in format 1, which kept all that it had learnt in one dictionary."""

from collections.abc import Mapping
from typing import Any

from tailwright.models.parts.formulas.design import Encoder


def encoder_from(memory: Mapping[str, Any]) -> Encoder:
    encoder = Encoder()
    for key, value in memory.items():
        match key.partition(" of "):
            case "levels", _, variable:
                encoder.levels[variable] = value
            case "groups", _, factor:
                encoder.group_labels[factor] = value
            case _:
                encoder.moments[key] = tuple(value)
    return encoder
