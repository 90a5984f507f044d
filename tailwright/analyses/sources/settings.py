"""The options of a comparison, checked before any work is done."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from tailwright.analyses.sources.options import BLOCK_COUNT, SCALES, SHUFFLE_KINDS
from tailwright.errors import DataError, Option

FEWEST_REFITS, MOST_REFITS = 39, 100_000  # the fewest that have a 2.5% point
STREAMS = ("split", "learner", "multiplier", "shuffle", "bootstrap")


@dataclass(frozen=True)
class ComparisonSettings:
    seed: int
    margin: float | None
    folds: int
    repeats: int
    scale: str
    shuffle: str
    blocks: str | None
    block_count: int
    over: tuple[str, ...]
    workers: int | None
    progress: bool | None
    shuffles: int
    bootstraps: int

    def __post_init__(self) -> None:
        check_choice("scale", self.scale, SCALES)
        check_choice("shuffle", self.shuffle, SHUFFLE_KINDS)
        if self.margin is not None and not (isinstance(self.margin, Real) and 0 < self.margin < np.inf):
            raise DataError(
                f"The margin must be a positive number in the outcome's units, not {self.margin!r}."
            )
        limits = {"folds": (2, 20), "repeats": (1, 100), "block_count": (2, 10_000), "workers": (1, 1024)}
        limits |= {
            name: (FEWEST_REFITS, MOST_REFITS) for name in ("shuffles", "bootstraps") if getattr(self, name)
        }
        for name, (least, most) in limits.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and least <= int(value) <= most):
                none = ", or 0 for none" if name in ("shuffles", "bootstraps") else ""
                raise DataError(
                    t"Give {Option(name)} a whole number from {least} to {most:,}{none}, not {value!r}."
                )
        if (self.shuffle == "blocks") != (self.blocks is not None):
            raise DataError(
                t"A shuffle within blocks needs {Option('blocks')} to name their column, and no other shuffle takes it."
            )
        if self.blocks is None and self.block_count != BLOCK_COUNT:
            example = Option("blocks", "born", python="blocks='born'")
            raise DataError(t"Name the column to cut into blocks, as in {example}.")

    def stream(self, purpose: str, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, STREAMS.index(purpose), number])


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise DataError(t"Give {Option(name)} one of {', '.join(choices)}, not {value!r}.")
