"""How the posterior is to be found."""

from dataclasses import dataclass
from numbers import Integral

METHODS = ("auto", "nuts", "advi", "importance")
ADVI_FAMILIES = ("auto", "meanfield", "fullrank")
MAX_DRAWS = 1_000_000
MAX_VALUES = 500_000_000  # draws × unknowns: 4 GB


@dataclass(frozen=True)
class Options:
    method: str = "auto"
    fallback: str | None = None
    draws: int | None = None  # in all, over the chains
    advi_family: str = "auto"
    advi_starts: int = 6
    progress: bool = False

    def __post_init__(self) -> None:
        for name, choices in (
            ("method", METHODS),
            ("fallback", (None, *METHODS)),
            ("advi_family", ADVI_FAMILIES),
        ):
            if getattr(self, name) not in choices:
                listed = ", ".join(map(repr, choices))
                raise ValueError(f"{name} must be one of {listed}, not {getattr(self, name)!r}.")
        if self.draws is not None and not (
            isinstance(self.draws, Integral) and 1000 <= self.draws <= MAX_DRAWS
        ):
            raise ValueError(f"draws must be a whole number from 1,000 to {MAX_DRAWS:,}, not {self.draws!r}.")
        if self.advi_starts < 1:
            raise ValueError("advi_starts must be at least 1.")
