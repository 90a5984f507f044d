"""What is asked of a redress, checked before any work."""

from dataclasses import dataclass
from math import inf
from numbers import Real

from tailwright.analyses.redress.factor import check_bound
from tailwright.errors import DataError, Option

MODELS = {"ols": "least squares", "ridge": "ridge regression", "kernel_ridge": "kernel ridge regression"}
MAX_KERNEL_ROWS, MAX_SPEARMAN_ROWS = 20_000, 250_000


@dataclass(frozen=True)
class RedressSettings:
    bound: float
    model: str
    correlation: str
    alpha: float | None
    gamma: float | None
    exact: bool
    out_of_fold: bool

    def __post_init__(self) -> None:
        check_bound(self.bound, self.correlation)
        if self.model not in MODELS:
            raise DataError(f"The model must be one of {', '.join(MODELS)}, not {self.model!r}.")
        for name, value in (("alpha", self.alpha), ("gamma", self.gamma)):
            if value is not None and not (isinstance(value, Real) and 0 < value < inf):
                raise DataError(f"{name} must be a positive number, not {value!r}.")
        if self.alpha is not None and self.model == "ols":
            raise DataError(
                t"alpha is a penalty, and least squares has none. Add {Option('model', 'ridge')}."
            )
        if self.gamma is not None and not self.has_kernel:
            raise DataError(t"gamma belongs to a kernel. Add {Option('model', 'kernel_ridge')}.")
        if self.exact and (self.correlation != "pearson" or self.out_of_fold):
            raise DataError(
                t"The exact optimum is for Pearson's correlation in the fitted rows. "
                t"Leave out {Option('exact', True, flag='--exact')} to scale the predictions instead."
            )

    @property
    def has_kernel(self) -> bool:
        return self.model == "kernel_ridge"

    @property
    def needs_rows(self) -> bool:
        """Whether sums of squares and products are not enough to find the factor."""
        return self.out_of_fold or self.correlation == "spearman"

    @property
    def is_classical(self) -> bool:
        """Least squares under a Pearson bound in its own rows, for which scaling is the optimum."""
        return self.model == "ols" and not self.needs_rows

    def check_size(self, rows: int) -> None:
        if self.has_kernel and rows > MAX_KERNEL_ROWS:
            raise DataError(
                f"There are {rows:,} rows, and kernel ridge takes up to {MAX_KERNEL_ROWS:,}. "
                "Wrap a learner for large data in tw.RedressRegressor."
            )
        if self.correlation == "spearman" and rows > MAX_SPEARMAN_ROWS:
            raise DataError(
                f"There are {rows:,} rows, and a Spearman bound takes up to {MAX_SPEARMAN_ROWS:,}. "
                "Use Pearson's, or tw.RedressRegressor."
            )
