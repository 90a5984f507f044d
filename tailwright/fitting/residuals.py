"""Residuals, with their tests, verdict and plots."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tailwright.diagnostics.residuals import dependence, patterns
from tailwright.diagnostics.residuals.battery import default_tests
from tailwright.diagnostics.residuals.outcome import LEVEL, Outcome, holm
from tailwright.diagnostics.residuals.scores import Scores, from_simulations, joined
from tailwright.diagnostics.residuals.simulated import any_statistic
from tailwright.errors import DataError
from tailwright.fitting import residual_words
from tailwright.fitting.residual_rows import Rows, Simulator
from tailwright.progress import task
from tailwright.reports.content import Content, Presentable
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.residual_figures import Panel
    from tailwright.fitting.result import Fit

MIN_ROWS = 3
NO_TIME = "series needs time, to put each series in order."
Statistic = Callable[[np.ndarray], float]


@dataclass(frozen=True, eq=False, repr=False)
class Residuals(Presentable):
    """Quantile residuals, which are uniform on (0, 1) if the model is right, whatever its family.

    `Fit.residuals` and `tw.residuals` make them. Where a method takes a column, give a value for each of your
    rows, or the name of a column that the model used.

    Attributes:
        kind: How each row was predicted, such as "loo" or "one-step-ahead".
        notes: Remarks on the residuals.

    Examples:
        >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
        >>> residuals = fit.residuals()
        >>> residuals.values.shape, residuals.verdict
        ((30,), 'ok')
        >>> residuals.tests().set_index("test").loc["uniformity", "verdict"]
        'ok'
    """

    kind: str
    scores: Scores
    rows: Rows
    simulate: Simulator
    seed: int
    notes: tuple[str, ...] = ()
    time: str | None = None  # the column that orders the rows, if they form one series
    fit: Fit | None = None
    variable: str | None = None  # the one chosen, of a PyMC model's observed variables
    is_correlated: bool = False  # even if the model is right, so that the tests can raise false alarms
    # By variable, if there are several. Pooled, one that is too wide would hide one that is too narrow.
    parts: Mapping[str, Residuals] = field(default_factory=dict)

    @property
    def values(self) -> np.ndarray:
        """One residual for each of your rows, in their order. NaN where a row was not fitted."""
        return self.rows.spread(self.scores.values)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate `observed`, `predicted`, `residual` and `outlier` for the fitted rows, under your index."""
        scores = self.scores
        columns = {"observed": scores.observed, "predicted": scores.predicted, "residual": scores.values}
        frame = pd.DataFrame({**self.rows.keys, **columns, "outlier": scores.extreme}, index=self.rows.labels)
        return frame.iloc[np.argsort(self.rows.positions)]

    @property
    def outliers(self) -> pd.DataFrame:
        """The rows beyond every simulation or, for a fit, in the outer 0.4% of either tail."""
        frame = self.to_frame()
        return frame[frame.pop("outlier")]

    @cached_property
    @task("Testing the residuals")
    def outcomes(self) -> list[Outcome]:
        """The results of the default tests."""
        if self.parts:
            return [replace(o, variable=name) for name, part in self.parts.items() for o in part.outcomes]
        outcomes = list(default_tests(self.scores))
        if self.time is not None:
            time = self.rows.columns[self.time].astype(float)
            outcomes.append(dependence.temporal(self.scores.values, time, self.rows.series))
        return outcomes

    @cached_property
    def departures(self) -> list[Outcome]:
        """The default tests that fail, allowing for their number, with the strongest evidence first."""
        adjusted = holm([outcome.p_value for outcome in self.outcomes])
        failed = [o for o, p in zip(self.outcomes, adjusted, strict=True) if o.verdict(p) != "ok"]
        return sorted(failed, key=lambda outcome: outcome.p_value)

    @property
    def passed(self) -> bool:
        """Whether the default tests, taken together, find no departure at the 5% level."""
        return not self.departures

    @property
    def verdict(self) -> str:
        """One of "ok", "misfit", and "slight departure" if every significant effect is small."""
        if self.passed:
            return "ok"
        return "slight departure" if all(outcome.slight for outcome in self.departures) else "misfit"

    @task("Testing the residuals")
    def tests(
        self,
        *,
        against: Any = None,
        by: Any = None,
        time: Any = None,
        series: Any = None,
        coordinates: Any = None,
        statistic: Statistic | Mapping[str, Statistic] | None = None,
    ) -> pd.DataFrame:
        """Run the default tests, and any that are asked for here.

        Args:
            against: A numeric column, or a table or list of them, to test for quantile trends along.
            by: A column of categories, to test for uniformity within each and equal spread between them.
            time: A column of times, to test for serial correlation.
            series: With `time`, the column that tells series apart.
            coordinates: A table or list of columns, or a (rows, dimensions) array, to test for spatial correlation.
            statistic: A function of the response, or several by name, to compare with its simulated values.

        Returns:
            A row for each `test`, with its `statistic`, `p_value`, `adjusted_p`, `effect_size`, `verdict` and
            `note`. The verdicts allow for the number of tests in the table.
        """
        outcomes, parts = [], self.parts or {"": self}
        for name, part in parts.items():
            more = [*part._pattern_tests(against, by), *part._dependence_tests(time, series, coordinates)]
            latest = {outcome.test: outcome for outcome in [*part.outcomes, *more]}
            outcomes += [
                replace(o, variable=name) for o in (*latest.values(), *part._statistic_tests(statistic))
            ]
        adjusted = holm([outcome.p_value for outcome in outcomes])
        table = pd.DataFrame(
            [
                (
                    o.test,
                    o.statistic,
                    o.p_value,
                    p,
                    o.effect_size,
                    o.verdict(p),
                    parts[o.variable]._note(o, p),
                )
                for o, p in zip(outcomes, adjusted, strict=True)
            ],
            columns=["test", "statistic", "p_value", "adjusted_p", "effect_size", "verdict", "note"],
        )
        if self.parts:
            table.insert(0, "variable", [outcome.variable for outcome in outcomes])
        return table

    def _note(self, outcome: Outcome, adjusted_p: float) -> str:
        note = outcome.meaning
        if outcome.test == "outliers" and (count := self.scores.extreme.sum()):
            note += f": the clearest {'is' if count == 1 else 'are'} at {self.rows.name(self.scores.extreme)}"
        if outcome.p_value <= LEVEL < adjusted_p:
            note += "; among this many tests, that could be chance"
        return note

    def _predictors(self, given: Any, role: str) -> list[tuple[str, np.ndarray]]:
        if given is None:
            return []
        if isinstance(given, np.ndarray) and given.ndim == 2:
            given = list(given.T)
        if isinstance(given, pd.DataFrame | Mapping):
            return [(str(name), self.rows.numbers(cells, str(name))[1]) for name, cells in given.items()]
        if isinstance(given, list | tuple) and all(isinstance(c, str) or np.ndim(c) for c in given):
            return [self.rows.numbers(cells, f"{role} {n}") for n, cells in enumerate(given, 1)]
        return [self.rows.numbers(given, role)]

    def _pattern_tests(self, against: Any, by: Any) -> Iterator[Outcome]:
        values = self.scores.values
        for name, predictor in self._predictors(against, "predictor"):
            if not np.ptp(predictor):
                raise DataError(f"{name} is constant, so the residuals can have no trend along it.")
            yield patterns.quantile_trend(values, predictor, f"quantiles: {name}")
        if by is not None:
            name, codes, levels = self.rows.categories(by, "group")
            if len(levels) < 2:
                raise DataError(f"{name} has a single category, so there is nothing to compare.")
            yield patterns.uniformity_by_level(values, codes, list(levels))
            if np.bincount(codes).max() > 2:  # two values are always equally far from their median
                yield patterns.levene(values, codes)

    def _dependence_tests(self, time: Any, series: Any, coordinates: Any) -> Iterator[Outcome]:
        if time is not None:
            members = None if series is None else self.rows.categories(series, "series")[1]
            yield dependence.temporal(self.scores.values, self.rows.numbers(time, "time")[1], members)
        elif series is not None:
            raise ValueError(NO_TIME)
        if axes := self._predictors(coordinates, "coordinate"):
            yield dependence.spatial(self.scores.values, np.column_stack([axis for _, axis in axes]))

    def _statistic_tests(self, statistic: Statistic | Mapping[str, Statistic] | None) -> Iterator[Outcome]:
        if statistic is None:
            return
        if not isinstance(statistic, Mapping):
            statistic = {getattr(statistic, "__name__", "statistic").strip("<>"): statistic}
        # The function may depend on the order of the rows, so it sees the user's.
        order = np.argsort(self.rows.positions)
        responses = np.vstack([self.scores.observed, self.simulate(self.kind == "marginal").T])[:, order]
        for name, function in statistic.items():
            results = np.array([function(response.copy()) for response in responses], dtype=float)
            if results.ndim != 1 or not np.isfinite(results).all():
                raise DataError(f"The statistic {name} must give one finite number for every data set.")
            yield any_statistic(name, results[0], results[1:])

    @task("Testing the residuals")
    def aggregate(self, by: Any) -> Residuals:
        """Make one residual for each group's total, which shows misfit that single counts or yes/no outcomes hide.

        Args:
            by: The column of groups.

        Returns:
            The `Residuals` of the totals.
        """
        if self.parts:
            parts = {name: part.aggregate(by) for name, part in self.parts.items()}
            variables = np.repeat(list(parts), [part.rows.total for part in parts.values()])
            labels = pd.Index(np.concatenate([part.rows.labels for part in parts.values()]))
            rows = Rows(len(labels), np.arange(len(labels)), labels, keys={"variable": variables})
            return end_to_end(parts, rows)
        name, codes, levels = self.rows.categories(by, "group")
        if len(levels) < MIN_ROWS:
            raise DataError(f"Aggregating needs at least {MIN_ROWS} groups, and {name} has {len(levels)}.")
        # A group's fitted effect has already absorbed its total, so totals are judged as new groups'.
        simulated = pd.DataFrame(self.simulate(self.kind != "conditional")).groupby(codes).sum().to_numpy()
        observed = pd.Series(self.scores.observed).groupby(codes).sum().to_numpy()
        scores = from_simulations(observed, simulated, None, np.random.default_rng(self.seed))
        rows = Rows(len(levels), np.arange(len(levels)), levels, {name: levels})
        note = f"Each residual is for the total of one level of {name}."
        return Residuals("aggregated", scores, rows, lambda _: simulated, self.seed, (note,))

    def bootstrap(
        self,
        replicates: int = 199,
        *,
        inner: int = 0,
        seed: int | None = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Calibrate the default tests by refitting the model to data simulated from the fit.

        Args:
            replicates: The data sets to simulate and refit.
            inner: For a double bootstrap, the data sets to simulate from each of those refits in turn.
            seed: Fixes the result. By default the seed of these residuals is used.
            workers: The number of processes to use. By default there is one for each core.
            progress: Whether to show progress. By default it is shown in terminals and notebooks.

        Returns:
            A row for each test, with its calibrated p-value.
        """
        from tailwright.fitting.bootstrap import calibrate

        return calibrate(self, replicates, inner, self.seed if seed is None else seed, workers, progress)

    @task("Drawing")
    def plot(self, *, against: Any = None, by: Any = None, time: Any = None, series: Any = None) -> Figure:
        """Draw a QQ plot and the residuals against the prediction, or else a panel for each column that is given.

        Args:
            against: A numeric column, or a table or list of them, to plot the residuals along.
            by: A column of categories to compare.
            time: A column of times.
            series: With `time`, the column that tells series apart.

        Returns:
            A matplotlib figure.
        """
        from tailwright.fitting import residual_figures

        if series is not None and time is None:
            raise ValueError(NO_TIME)
        panels = {
            name: part._panels(against, by, time, series) for name, part in (self.parts or {"": self}).items()
        }
        return residual_figures.arrange(residual_words.heading(self), panels)

    def _panels(self, against: Any, by: Any, time: Any, series: Any) -> list[Panel]:
        from tailwright.fitting import residual_figures

        values, panels = self.scores.values, []
        if against is None and by is None and time is None:
            panels = [
                residual_figures.qq(values),
                residual_figures.trend(self.scores, "prediction", self.scores.predicted),
            ]
            time = self.time
        panels += [
            residual_figures.trend(self.scores, *named) for named in self._predictors(against, "predictor")
        ]
        if by is not None:
            panels.append(residual_figures.groups(values, *self.rows.categories(by, "group")))
        if time is not None:
            members = self.rows.series if series is None else self.rows.categories(series, "series")[1]
            panels.append(residual_figures.over_time(self.scores, *self.rows.numbers(time, "time"), members))
        return panels

    def content(self, thorough: bool = False) -> Content:
        return Content(
            residual_words.heading(self),
            residual_words.answer(self),
            residual_words.verdict(self),
            self.notes,
            [("", residual_words.table(self))],
            lambda: [replace(self.section(), title="", verdict=None)],
            ("NumPy", "SciPy"),
        )

    def section(self) -> Section:
        """For a fit's report."""
        own, figures = self.content(), [(residual_words.CAPTION, self.plot())]
        return Section(
            "Residuals", (), figures, own.tables, answer=own.answer, verdict=own.verdict, notes=own.notes
        )


def end_to_end(parts: Mapping[str, Residuals], rows: Rows) -> Residuals:
    """Those of several variables, with the first one's notes."""
    return replace(
        next(iter(parts.values())),
        scores=joined([part.scores for part in parts.values()]),
        rows=rows,
        simulate=lambda new_groups: np.vstack([part.simulate(new_groups) for part in parts.values()]),
        variable=None,
        is_correlated=False,
        parts=parts,
    )
