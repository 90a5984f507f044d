"""What fits of the river model add to `Fit` and `Batch`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.batch import Batch
from tailwright.fitting.planning import PlannableFit, Target
from tailwright.fitting.posterior import evenly
from tailwright.models.river.answers import CHANGES, named
from tailwright.models.river.case import RiverCase
from tailwright.models.river.covariates import Setting
from tailwright.models.river.larger import enlarged
from tailwright.models.river.model import River
from tailwright.models.river.noise import exceedance
from tailwright.models.river.sanity_checks import disagreements, ratio_doubts, simple_tests
from tailwright.naming import suggest
from tailwright.progress import task
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OVERALL = "overall"


class RiverFit(PlannableFit[River, RiverCase]):
    """The fit of a `tw.River`. In a joint fit, the methods that give a number give one for each series."""

    def _by_series(self, values: list[Any], is_unknown: Any) -> Any:
        known = np.where(is_unknown, np.nan, values)
        return pd.Series(known, index=self.case.series) if self.model.series else float(known[0])

    @cached_property
    def quantity_draws(self) -> dict[str, np.ndarray]:
        return self.model.quantities(self.case, self.variables)

    @property
    def reductions(self) -> dict[str, np.ndarray]:
        """Each series' draws of the reduction or, if a side is fully censored, of its bound."""
        return {label: self.quantity_draws[named("reduction", label)] for label in self.case.series}

    @property
    def settings(self) -> dict[str, Setting]:
        """The covariates' values that have answers of their own, by names such as "period=after"."""
        return {
            own.name: own for comparison in self.case.covariates.comparisons for own in comparison.settings
        }

    def _check_setting(self, at: str) -> None:
        self.require_reliable()
        if at and at not in self.settings:
            hint = suggest(str(at), self.settings) if self.settings else "The model has no covariates."
            raise DataError(f"There are no answers at {at!r}. {hint}")

    def _chance_above(self, quantity: str, at: str, threshold: float) -> Any:
        names = [named(quantity, label, at) for label in self.case.series]
        unknown = self.undetermined.keys() - self.bounds.keys()
        chances = [np.mean(self.quantity_draws[name] > threshold) for name in names]
        return self._by_series(chances, [name in unknown for name in names])

    def probability(self, reduction: float = 0.0, *, at: str = "") -> Any:
        """Give the probability that the reduction is above a given per cent.

        Where the reduction has only a lower bound, this is the least that the probability can be, and
        likewise for an upper bound.

        Args:
            reduction: The per cent to pass.
            at: One of `settings`, as in "period=after". By default, the average over the samples.

        Returns:
            The probability or, for a joint fit, a pandas Series of them.
        """
        self._check_setting(at)
        return self._chance_above("reduction", at, reduction)

    def chance_of_exceeding(self, limit: float | None = None, *, at: str = "") -> Any:
        """Give the chance that the next outflow sample, one typical gap after the last, is above a limit.

        Args:
            limit: The concentration. By default it is the model's `discharge_limit`.
            at: One of `settings`, as in "period=after". By default, the covariates of the last sample.

        Returns:
            The probability or, for a joint fit, a pandas Series of them.
        """
        from tailwright.models.river.signal import signal_at

        self._check_setting(at)
        limit = self.model.discharge_limit if limit is None else limit
        if limit is None or not limit > 0:
            raise ValueError("Give a positive concentration as the limit.")
        draws, case = self.complete_draws, self.case
        channel = np.arange(1, 2 * len(case.series), 2, dtype=np.int32)
        time = np.full(len(channel), case.time[-1] + case.gap)
        mean, variance = signal_at(case, draws, time, channel, case.covariates.settings.get(at))
        if at:
            effects = draws["effect"]
            variance = variance + np.einsum("dki,kij,dkj->kd", effects, self.settings[at].covariance, effects)
        distance = self.model.to_scale(limit) - mean
        chances = [exceedance(draws, k, distance[k], variance[k]).mean() for k in range(len(channel))]
        return self._by_series(chances, case.fully_censored[channel])

    def probabilities(self) -> pd.DataFrame:
        """Tabulate the probabilities of any reduction, of meeting any target and of exceeding any limit.

        With covariates there are rows for each `setting` too, and `p_outflow_lower` compares it with the first.
        """
        return self._probabilities.copy()

    @cached_property
    def _probabilities(self) -> pd.DataFrame:
        references = [comparison.settings[0].name for comparison in self.case.covariates.comparisons]
        tables = []
        for at in ("", *self.settings):
            columns: dict[str, Any] = {"setting": at or OVERALL} if self.model.removal else {}
            columns["p_reduction"] = self.probability(at=at)
            if self.model.target is not None:
                columns["p_target"] = self.probability(self.model.target, at=at)
            if self.model.discharge_limit:
                columns["p_next_exceeds"] = self.chance_of_exceeding(at=at)
            if self.model.removal:
                is_compared = at and at not in references
                columns["p_outflow_lower"] = (
                    1 - self._chance_above("outflow_change", at, 0) if is_compared else np.nan
                )
            tables.append(pd.DataFrame(columns, index=self.case.series))
        table = pd.concat(tables).rename_axis(self.model.series)
        return table.reset_index(drop=not self.model.series)

    @cached_property
    def _simple_tests(self) -> pd.DataFrame:
        return simple_tests(self.model, self.case)

    def sanity_checks(self) -> pd.DataFrame:
        """Tabulate the paired t, Wilcoxon and censored signed-rank tests of the complete pairs."""
        return self._simple_tests.copy()

    @cached_property
    @task("Checking the fit")
    def doubts(self) -> list[str]:
        """Where the simple tests disagree with the model, or the data with a constant ratio."""
        if not self.reliable:
            return []
        rng = generator_for(self.seed, (*map(str, self.key), "ratio"))
        return [*disagreements(self), *ratio_doubts(self, evenly(self.variables, 200), rng)]

    @property
    def notes(self) -> list[str]:
        """Remarks on the data and on the answer."""
        return [*super().notes, *self.doubts]

    def _targets(self) -> dict[str, Target]:
        targets = {}
        for name, draws in self.quantity_draws.items():
            if (kind := name.partition("[")[0]) in ("reduction", *CHANGES):
                per_cent = -100 if kind == "reduction" else 100
                targets[name] = Target.of_change(draws, per_cent) if self.model.log else Target(draws)
        return targets

    def _enlarged(self, times: float, more: str | None) -> RiverCase:
        return enlarged(self.model, self.case, times, more or "dates")

    def kind_for(self, criterion: str, kind: str | None) -> str | None:
        """A series has no independent parts to leave out, except a result given the others."""
        if criterion != "dic" and kind == "marginal":
            raise ValueError(
                "For a river, only DIC is marginal. WAIC and leave-one-out score each result given the rest."
            )
        return kind if criterion == "dic" else "conditional"

    @task("Drawing")
    def plot(self, series: str | None = None) -> Figure:
        """Draw the samples with the fitted bands, and the reduction.

        Args:
            series: The series to draw, for a joint fit. Without it, a joint fit draws a forest of them all.

        Returns:
            A matplotlib figure.
        """
        from tailwright.models.river import figures

        names = self.case.series
        if series is None:
            return figures.joint_forest(self) if self.model.series else figures.series_figure(self, 0)
        if str(series) not in names:
            others = f" It has {', '.join(names)}." if self.model.series else ""
            raise DataError(f"This fit has no series {series!r}.{others}")
        return figures.series_figure(self, names.index(str(series)))


class RiverBatch(Batch[RiverFit]):
    """The fits of a `tw.River` to many data sets."""

    most_examined = None

    def probabilities(self) -> pd.DataFrame:
        """Tabulate every reliable fit's `probabilities`, after the key columns."""
        return self._stack(lambda fit: fit.probabilities() if fit.reliable else None)

    def sanity_checks(self) -> pd.DataFrame:
        """Tabulate every reliable fit's paired tests, after the key columns."""
        return self._stack(lambda fit: fit.sanity_checks() if fit.reliable else None)
