"""What the priors expect, before any fitting."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.analyses.priors.prior_fit import prior_fit
from tailwright.analyses.result import Analysis
from tailwright.errors import DataError
from tailwright.fitting.api import prepare_one
from tailwright.fitting.posterior import DEFAULT_LEVEL
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.fitting.result import Fit
from tailwright.progress import task
from tailwright.reports.numbers import rounded
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table
from tailwright.seeds import generator_for, settle_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DRAWS, MOST_SIMULATIONS, MOST_CELLS = 1000, 400, 20_000_000
CAPTION = (
    "The data, over data sets simulated from the priors on the same design. With priors that suit them, the "
    "data lie among the lines."
)


@dataclass(frozen=True, eq=False, repr=False)
class PriorPredictive(Analysis):
    """The result of `tw.prior_predictive`: what the priors expect, beside the data.

    Attributes:
        observed: The observed values.
        simulated: The simulated values, with a column for each data set.
    """

    prior: Fit
    observed: np.ndarray
    simulated: np.ndarray  # row, data set
    times: pd.Series | None
    series: np.ndarray | None
    first_series: str  # the name of the one that is drawn over time

    software: ClassVar[tuple[str, ...]] = ("PyMC", "NumPy")

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"{self.prior.model.title}: what the priors expect"

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        return list(self.prior.data_notes)

    @cached_property
    def _statistics(self) -> dict[str, np.ndarray]:
        """Of the data, and then of each simulated data set."""
        lower, middle, upper = np.quantile(np.c_[self.observed, self.simulated], [0.1, 0.5, 0.9], axis=0)
        return {"median": middle, "spread": upper - lower}

    def _surprises(self) -> list[str]:
        return [
            name
            for name, values in self._statistics.items()
            if min(np.mean(values[1:] <= values[0]), np.mean(values[1:] >= values[0])) < 0.005
        ]

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        found, *expected = self._statistics["median"]
        low, high = map(rounded, np.quantile(expected, [0.025, 0.975]))
        return f"The priors expect a data set's median to lie between {low} and {high}. Yours is {rounded(found)}."

    @property
    def reliable(self) -> bool:
        """Whether the median and the spread of the data are within what the priors allow."""
        return not self._surprises()

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        if self.reliable:
            return "The median and the spread of the data are within what the priors allow."
        return (
            f"Under 1% of simulated data sets have so extreme a {' or '.join(self._surprises())}. "
            "The priors will pull the answer: check their units, or widen them."
        )

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate each quantity's prior median and interval.

        Args:
            level: The probability that each interval holds.

        Returns:
            The columns `quantity`, `estimate`, `lower` and `upper`.
        """
        return self.prior.summary(level, unchecked=True).dropna().reset_index(drop=True)

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        rows = [
            (name, rounded(median), f"{rounded(lower)} to {rounded(upper)}", self.prior.units.get(name, ""))
            for name, median, lower, upper in self.summary().to_numpy()
        ]
        table = pd.DataFrame(rows, columns=["quantity", "prior median", "95% interval", "unit"])
        return [("", cut_table(table))]

    def plot(self) -> Figure:
        """Draw the data over data sets that were simulated from the priors."""
        from tailwright.analyses.priors.figures import prior_figure

        return prior_figure(self)

    def sections(self) -> list[Section]:
        methods = (
            f"This model simulated {self.simulated.shape[1]:,} data sets. The seed was {self.prior.seed}."
        )
        return [
            Section("Figure", figures=[(CAPTION, self.plot())]),
            Section("Priors", tables=self.tables()),
            Section("Methods", [methods], listing=self.prior.model.describe(self.prior.case)),
        ]


@task("Simulating from the priors")
def prior_predictive(
    model: Any, data: pd.DataFrame | None = None, *, seed: int | None = None
) -> PriorPredictive:
    """Simulate data sets from the priors, to see whether they suit the data. Nothing is fitted.

    Args:
        model: A Tailwright model, or a PyMC model with its data inside.
        data: The table whose design, such as its times and groups, the simulations share.
        seed: Fixes the result. Without one, a seed is drawn.

    Returns:
        What the priors expect, with `summary()`, `plot()` and `report(path)`.

    Examples:
        >>> tw.prior_predictive(tw.Gompertz(), tw.examples.growth_curves(), seed=1).verdict
        'The median and the spread of the data are within what the priors allow.'
    """
    seed, (model, case, notes) = settle_seed(seed), prepare_one(model, data)
    rng = generator_for(seed, ("prior",))
    prior = replace(prior_fit(model, case, DRAWS, seed, rng), data_notes=notes)
    source = source_of(prior)
    rows, observed = source.rows(), source.observed()
    with np.errstate(all="ignore"):
        simulated = source.simulate(
            int(np.clip(MOST_CELLS // len(observed), 20, MOST_SIMULATIONS)), False, rng
        )
    if np.isnan(simulated).any():
        raise DataError("The priors allow values at which the model is undefined. Narrow them.")
    times = rows.column(source.time, "time") if source.time else None
    labels = [] if rows.series is None else [c for name, c in rows.columns.items() if name != source.time]
    first = ", ".join(str(cells[rows.series == 0][0]) for cells in labels)
    return PriorPredictive(prior, observed, np.nan_to_num(simulated.astype(float)), times, rows.series, first)
