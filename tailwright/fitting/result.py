"""The result of one fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.checks import Attempt
from tailwright.diagnostics import criteria
from tailwright.diagnostics.criteria import Criterion, LogLikelihood
from tailwright.errors import DataError, UnreliableFitError
from tailwright.fitting import verdicts, words
from tailwright.fitting.case import Case, Draws
from tailwright.fitting.contract import Model
from tailwright.fitting.posterior import DEFAULT_LEVEL, Posterior, evenly, intervals, merge_chains
from tailwright.fitting.residual_words import examine
from tailwright.progress import task
from tailwright.reports.content import Content, Presentable
from tailwright.seeds import generator_for

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.view import View

INTERVAL_COLUMNS = ["estimate", "lower", "upper"]
MAX_PREDICTED = 100_000_000  # rows × draws


@dataclass(frozen=True, eq=False, repr=False)
class Fit[M: Model = Any, C: Case = Any](Presentable):
    """The result of `tw.fit`: a posterior, with its model, its data and a verdict.

    Printing it gives the answer, the verdict and the estimates. Growth curves, rivers and regressions add
    methods of their own.

    Attributes:
        model: The model that was fitted.
        seed: The seed, which gives the same fit again.
        key: The values of the key columns, for a fit that is part of a batch.

    Examples:
        >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
        >>> fit.predict([24, 48]).columns.tolist()
        ['hours', 'estimate', 'lower', 'upper']
        >>> fit.residuals().verdict
        'ok'
    """

    model: M
    case: C
    posterior: Posterior
    seed: int
    key: tuple[Any, ...] = ()
    data_notes: tuple[str, ...] = ()
    origin: Mapping[str, Any] = field(default_factory=dict)  # what the table knew of its file and lines

    @property
    def view(self) -> View:
        return self.model.classes().view()

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return self.model.title + (f" for {', '.join(map(str, self.key))}" if self.key else "")

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        return self.view.answer(self) if self.reliable else "No answer: the fit failed its checks."

    @property
    def attempts(self) -> list[Attempt]:
        """Everything that was tried, in order, with its checks."""
        return self.posterior.attempts

    @property
    def final_attempt(self) -> Attempt:
        """The attempt that the draws come from."""
        return next(attempt for attempt in reversed(self.attempts) if not attempt.error)

    @property
    def method(self) -> str:
        """The method that the draws come from, such as "importance", "nuts" or "advi"."""
        return self.final_attempt.method

    @property
    def reliable(self) -> bool:
        """Whether the draws passed their method's checks. If not, no estimates are shown."""
        return self.final_attempt.passed

    @property
    def labels(self) -> dict[str, str]:
        """The classes that the model puts these data in, such as a growth curve's "shape"."""
        return self.posterior.findings.labels if self.reliable else {}

    @property
    def undetermined(self) -> dict[str, str]:
        """The quantities that the data do not determine, each with the reason."""
        return self.posterior.findings.undetermined

    @property
    def bounds(self) -> dict[str, str]:
        """The undetermined quantities for which one end of the interval, "lower" or "upper", is known."""
        return self.posterior.findings.bounds

    @property
    def notes(self) -> list[str]:
        """Remarks on the data and on the answer."""
        return [*self.data_notes, *self.posterior.findings.notes]

    @property
    def units(self) -> dict[str, str]:
        """The unit of each quantity that has one."""
        return self.model.units(self.case)

    @property
    def variables(self) -> dict[str, np.ndarray]:
        """The draws of the sampler's own variables, by name, with the chains joined."""
        return merge_chains(self.posterior.variables)

    @property
    def complete_draws(self) -> dict[str, np.ndarray]:
        """The draws that have every variable, the latent ones included."""
        latent = self.posterior.latent
        return (
            evenly(self.variables, len(next(iter(latent.values())))) | dict(latent)
            if latent
            else self.variables
        )

    def draws(self) -> pd.DataFrame:
        """Give every quantity's draws, with a row for each draw, whether it is determined or not."""
        return pd.DataFrame(
            self.model.quantities(self.case, self.variables), columns=self.posterior.quantities
        )

    def estimates(self, level: float = DEFAULT_LEVEL, unchecked: bool = False) -> np.ndarray:
        """Give the numbers of `summary` as an array.

        Args:
            level: The probability that each interval holds.
            unchecked: Whether to give numbers even for undetermined quantities and unreliable fits.

        Returns:
            A row for each quantity, with its estimate and its lower and upper limits.
        """
        table = (
            self.posterior.estimates
            if level == DEFAULT_LEVEL
            else intervals(self.draws().to_numpy(float).T, level)
        )
        if unchecked:
            return table.copy()
        shown = np.repeat([[not reason] for reason in self.reasons()], 3, axis=1)
        for name, end in self.bounds.items():
            shown[self.posterior.quantities.index(name), INTERVAL_COLUMNS.index(end)] = self.reliable
        return np.where(shown, table, np.nan)

    def reasons(self) -> list[str]:
        """Say why each quantity gets no number. One that does get a number has an empty string."""
        names = self.posterior.quantities
        if not self.reliable:
            return ["the fit failed its checks"] * len(names)
        return [f"not determined: {self.undetermined[n]}" if n in self.undetermined else "" for n in names]

    def summary(
        self, level: float = DEFAULT_LEVEL, *, notes: bool = False, unchecked: bool = False
    ) -> pd.DataFrame:
        """Tabulate the posterior medians and their equal-tailed intervals.

        Args:
            level: The probability that each interval holds.
            notes: Whether to add a `note` column that says why a quantity has no number.
            unchecked: Whether to give numbers even for undetermined quantities and unreliable fits.

        Returns:
            The columns `quantity`, `estimate`, `lower` and `upper`, with NaN where there is no answer.
        """
        frame = pd.DataFrame(self.estimates(level, unchecked), columns=INTERVAL_COLUMNS)
        frame.insert(0, "quantity", self.posterior.quantities)
        return frame.assign(note=self.reasons()) if notes else frame

    def predict(self, new: Any = None, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Predict the expected value of the response, with its interval.

        Args:
            new: A table of new rows or, for a curve, a list of times. By default the fitted rows are used.
            level: The probability that each interval holds.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        return self._predict(new, level, None)

    def predict_observation(
        self, new: Any = None, level: float = DEFAULT_LEVEL, *, seed: int | None = None
    ) -> pd.DataFrame:
        """Predict where a new observation would fall, which is the expected value with the noise added.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            level: The probability that each interval holds.
            seed: Fixes the random draws. By default the fit's seed is used.

        Returns:
            The rows, each with its `estimate`, `lower` and `upper`.
        """
        return self._predict(new, level, generator_for(self.seed if seed is None else seed, ("observation",)))

    @task("Predicting")
    def predict_draws(
        self, new: Any = None, *, observation: bool = False, seed: int | None = None, **options: Any
    ) -> pd.DataFrame:
        """Give the draws behind `predict`, or those behind `predict_observation`.

        Args:
            new: A table of new rows. By default the fitted rows are used.
            observation: Whether to add the noise.
            seed: Fixes the random draws. By default the fit's seed is used.
            **options: Any other options of this model's `predict`.

        Returns:
            A row for each draw, and a column for each row of the predictions, under its index.

        Examples:
            >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
            >>> chance = (fit.predict_draws([0, 96], observation=True) > 0.5).mean()
            >>> (chance > 0.9).tolist()
            [False, True]
        """
        self.require_reliable()
        rng = generator_for(self.seed if seed is None else seed, ("observation",)) if observation else None
        draws = self.complete_draws
        rows, blocks = self.model.predict(self.case, draws, new, rng, **options)
        if (most := MAX_PREDICTED // len(next(iter(draws.values())))) < len(rows):
            raise DataError(
                f"There are {len(rows):,} rows, and the limit for draws is {most:,}. Take them in parts."
            )
        return pd.DataFrame(
            np.concatenate([*blocks] or [np.empty((0, 0))]).T, columns=rows.index
        ).rename_axis("draw")

    def residuals(
        self, kind: str | None = None, *, seed: int | None = None, variable: str | None = None
    ) -> Residuals:
        """Check whether the model suits the data, by where each row falls in its predictive distribution.

        Args:
            kind: One of those that the model offers, by default its first: "loo" (leave-one-out),
                "conditional" on the fitted group effects, "marginal" over new ones or, for a series,
                "one-step-ahead".
            seed: Fixes how ties are broken. By default, the fit's.
            variable: One of the model's observed variables, by default all. Those of your own model are then
                each tested apart.

        Returns:
            The `Residuals`, with their tests, verdict and plots.
        """
        from tailwright.fitting.residuals_of_fit import residuals_of

        return residuals_of(self, kind, self.seed if seed is None else seed, variable)

    def prior_sensitivity(self, priors: Sequence[str] | None = None) -> pd.DataFrame:
        """Measure how far each quantity moves as the priors are given more or less weight.

        Args:
            priors: The names of the priors to vary. By default all are varied.

        Returns:
            A table with a row for each quantity.
        """
        from tailwright.fitting.sensitivity import prior_sensitivity

        return prior_sensitivity(self, priors)

    @cached_property
    def _likelihoods(self) -> dict[tuple[Any, ...], LogLikelihood]:
        """Kept, since all three criteria and `compare` read the same array."""
        return {}

    def log_likelihood(
        self,
        kind: str | None = None,
        *,
        group: str | None = None,
        estimator: str = "quadrature",
        new_effects: int = 1000,
    ) -> LogLikelihood:
        """Compute the log likelihood of each draw and group, or of each draw and observation.

        Args:
            kind: "marginal" (the default for a mixed model) integrates out group effects, and so speaks of
                new groups. "conditional" keeps the fitted effects, and speaks of new rows in the same groups.
            group: The factor to integrate out, if there are several. By default, the one with most groups.
            estimator: "quadrature", or "simulation", which averages over `new_effects` newly drawn effects.
            new_effects: The number of group effects to draw, if the estimator is "simulation".

        Returns:
            A record whose `values` have a row for each draw, and a column for each group or observation.
        """
        self.require_reliable()
        key = (kind, group, estimator, new_effects)
        if key not in self._likelihoods:
            self._likelihoods[key] = self.model.classes().likelihood(self).checked(*key)
        return self._likelihoods[key]

    def kind_for(self, criterion: str, kind: str | None) -> str | None:
        """The kind of likelihood that a criterion reads."""
        return kind

    def dic(self, kind: str | None = None, **options: Any) -> Criterion:
        """Compute the deviance information criterion.

        Args:
            kind: "marginal" or "conditional", as in `log_likelihood`.
            **options: The other options of `log_likelihood`.

        Returns:
            The criterion on the deviance scale, where lower is better, with its `value` and its `verdict`.
        """
        return criteria.dic(self.log_likelihood(kind, **options))

    def waic(self, kind: str | None = None, **options: Any) -> Criterion:
        """Compute the widely applicable information criterion.

        Args:
            kind: "marginal" or "conditional", as in `log_likelihood`.
            **options: The other options of `log_likelihood`.

        Returns:
            The criterion on the deviance scale, where lower is better, with its `value` and its `verdict`.
        """
        return criteria.waic(self.log_likelihood(self.kind_for("waic", kind), **options))

    def loo(self, kind: str | None = None, **options: Any) -> Criterion:
        """Cross-validate by Pareto-smoothed importance sampling, leaving out each group or observation.

        Args:
            kind: "marginal" or "conditional", as in `log_likelihood`.
            **options: The other options of `log_likelihood`.

        Returns:
            The criterion on the deviance scale, where lower is better, with its `value` and its `verdict`.
        """
        return criteria.loo(self.log_likelihood(self.kind_for("loo", kind), **options))

    def require_reliable(self) -> None:
        """Raise `tw.UnreliableFitError` if the fit failed its checks."""
        if not self.reliable:
            raise UnreliableFitError(verdicts.computation(self).text)

    @task("Predicting")
    def _predict(
        self, new: Any, level: float, rng: np.random.Generator | None, **options: Any
    ) -> pd.DataFrame:
        self.require_reliable()
        rows, blocks = self.model.predict(self.case, self.complete_draws, new, rng, **options)
        table = np.concatenate([np.empty((0, 3)), *(_intervals_of(block, level) for block in blocks)])
        rows = rows.rename(columns={name: f"{name} (given)" for name in INTERVAL_COLUMNS})
        return rows.assign(**dict(zip(INTERVAL_COLUMNS, table.T, strict=True)))

    def _for_arviz(self) -> tuple[Draws, Draws]:
        """The (chain, draw) variables and the observed data, as `trace` shows them."""
        return self.posterior.variables, self.case.observed_data()

    @cached_property
    def trace(self) -> xr.DataTree:
        """Every draw of the sampler's own variables, for diagnosing it. For all else in ArviZ, see `to_arviz`."""
        from tailwright.fitting.trace import make_trace

        return make_trace(self)

    def group_draws(self) -> dict[str, pd.DataFrame]:
        """Give the draws of each set of group effects, by name, with a column for each group."""
        return {}

    @task("Preparing for ArviZ")
    def to_arviz(
        self,
        *,
        log_likelihood: bool = True,
        log_prior: bool = True,
        posterior_predictive: bool = True,
        kind: str | None = None,
        group: str | None = None,
        gigabytes: float = 1.0,
    ) -> xr.DataTree:
        """Hand the fit to ArviZ, with the quantities and group effects under their own names.

        Args:
            log_likelihood: Whether to include the pointwise log likelihood, which `az.loo` needs.
            log_prior: Whether to include the log prior, which ArviZ's checks of prior sensitivity need.
            posterior_predictive: Whether to include data that are simulated from the fit.
            kind: "marginal" or "conditional", as in `loo`. A mixed model's likelihood is by group unless it
                is "conditional".
            group: The factor to integrate out, as in `loo`.
            gigabytes: The most that the likelihood and the simulations may take. Draws are thinned to fit.

        Returns:
            An `xarray.DataTree` whose groups all hold the same draws.

        Examples:
            >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
            >>> tree = fit.to_arviz()
            >>> "lag" in tree.posterior, "log_likelihood" in tree
            (True, True)
        """
        from tailwright.fitting.for_arviz import to_arviz

        return to_arviz(
            self,
            log_likelihood=log_likelihood,
            log_prior=log_prior,
            posterior_predictive=posterior_predictive,
            kind=kind,
            group=group,
            gigabytes=gigabytes,
        )

    @task("Drawing")
    def plot_predictive(self, *, new_groups: bool = False) -> Figure:
        """Plot the distribution of the data against those of data sets simulated from the fit and censored alike.

        Args:
            new_groups: Draw new group effects for a formula's groups, in place of the fitted ones.

        Returns:
            A matplotlib figure.
        """
        from tailwright.fitting.predictive_figure import predictive_figure

        self.require_reliable()
        return predictive_figure(self, new_groups)

    @task("Drawing")
    def plot(self) -> Figure:
        """Draw the model's main figure, such as a growth curve over its readings."""
        return self.view.figure(self)

    def content(self, thorough: bool = False) -> Content:
        return words.fit_content(self, examine(self) if thorough else None)

    def save(self, path: str | PathLike[str]) -> Path:
        """Save the result in one netCDF file, which `tw.load` opens.

        Args:
            path: The file to write.

        Returns:
            The file's path.
        """
        from tailwright.fitting.file_format import save

        return save(self, Path(path).expanduser())


def _intervals_of(draws: np.ndarray, level: float) -> np.ndarray:
    """Those of counts and categories are whole numbers, even where a quantile falls between two draws."""
    table = intervals(draws, level)
    return table.round() if draws.dtype.kind in "iu" else table
