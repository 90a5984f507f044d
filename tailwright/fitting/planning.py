"""How many more samples? Simulate larger studies from a fit, refit them, and see how the intervals shrink."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tailwright.errors import DataError, UnreliableFitError
from tailwright.fitting.bootstrap import FAILURES, refit
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.posterior import DEFAULT_LEVEL, check_level, intervals
from tailwright.fitting.result import Fit
from tailwright.fitting.workers import run_jobs
from tailwright.progress import progress_bar, shows_progress
from tailwright.seeds import generator_for

MOST_TIMES, FEWEST_SIMULATIONS = 100, 2


@dataclass(frozen=True)
class Target:
    """An answer, on a scale where its posterior's width hardly depends on its size: a ratio's logarithm, say."""

    draws: np.ndarray
    shown: Callable[[np.ndarray], np.ndarray] = (
        np.asarray
    )  # takes it to the user's units, in which 0 is no effect

    @classmethod
    def of_change(cls, draws: np.ndarray, per_cent: float = 100) -> Self:
        """From per cents of a rise or, given −100, of a fall."""
        return cls(np.log1p(np.maximum(draws / per_cent, 1e-15 - 1)), lambda logs: per_cent * np.expm1(logs))


class PlannableFit[M: Model, C: Case](Fit[M, C]):
    """A fit whose design can be made larger."""

    @abstractmethod
    def _targets(self) -> dict[str, Target]:
        """The answers that a larger study would sharpen."""

    @abstractmethod
    def _enlarged(self, times: float, more: str | None) -> C:
        """The case with more rows. They need no responses of their own, but must be fit to simulate from."""

    def more_samples(
        self,
        times: float | Sequence[float] = (2, 4),
        *,
        more: str | None = None,
        margin: float = 0.0,
        level: float = DEFAULT_LEVEL,
        simulations: int = 8,
        seed: int | None = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Estimate what a larger study would give. Each size takes `simulations` fits of that size.

        Args:
            times: The size of the whole study, as multiples of the present one.
            more: What is added. For a river, "dates" (a longer run) or "frequency" (samples between the
                present dates). For a regression, "groups" (the default if there are any) or "rows" in the
                present groups.
            margin: An answer is clear if its interval lies wholly on one side of this value.
            level: The intervals' probability.
            simulations: The studies to simulate at each size, from the parameters' posterior means.
            seed: Fixes the random draws. By default the fit's seed is used.
            workers: The number of processes to use. By default there is one for each core.
            progress: Whether to show progress. By default it is shown in terminals and notebooks.

        Returns:
            For each size and answer, the interval's expected `width` with its Monte Carlo `width_error`;
            `p_clear`, the chance of a clear answer when the new samples join the present ones; and
            `p_clear_afresh`, that for a new study of that size. The rows with `times` of 1 are the present
            study.

        Examples:
            >>> fit = tw.fit(tw.Regression("y ~ x1", "normal"), tw.examples.noisy_predictors(40), seed=1)
            >>> plan = fit.more_samples([4], simulations=2, workers=1)
            >>> plan["times"].tolist(), plan["width"].is_monotonic_decreasing
            ([1.0, 4.0], True)
        """
        self.require_reliable()
        check_level(level)
        sizes = [float(size) for size in np.atleast_1d(times)]
        if not sizes or not all(1 < size <= MOST_TIMES for size in sizes):
            raise ValueError(f"times must be above 1 and at most {MOST_TIMES}, not {times!r}.")
        if not isinstance(simulations, Integral) or simulations < FEWEST_SIMULATIONS:
            raise ValueError(
                f"simulations must be a whole number from {FEWEST_SIMULATIONS} up, not {simulations!r}."
            )
        if not (
            targets := {name: own for name, own in self._targets().items() if name not in self.undetermined}
        ):
            raise DataError("This fit has no interval that more samples could be expected to narrow.")
        cases = [self._enlarged(size, more) for size in sizes]
        work = partial(_simulate, _at_centre(self), list(targets), level, self.seed if seed is None else seed)
        jobs = [(case, number) for case in cases for number in range(simulations)]
        reaches = np.empty((len(jobs), len(targets)))
        with progress_bar("Simulating larger studies", len(jobs), "fits", shows_progress(progress)) as report:
            for done, (index, result) in enumerate(run_jobs(work, jobs, workers), 1):
                if isinstance(result, Exception):
                    raise result
                reaches[index] = result
                if report:
                    report(done)
        present = np.array([[_reach(own.draws, level) for own in targets.values()]])
        rows = []
        for size, own in zip([1.0, *sizes], [present, *np.split(reaches, len(sizes))], strict=True):
            answered = own[~np.isnan(own).any(axis=1)]
            if len(answered) <= len(own) / 2:
                raise UnreliableFitError(
                    f"Only {len(answered)} of {len(own)} simulated studies of {size:g} times the size gave an answer."
                )
            rows += [
                {
                    "times": size,
                    "quantity": name,
                    **outlook(target, reach, margin, level),
                    "studies": len(reach),
                }
                for (name, target), reach in zip(targets.items(), answered.T, strict=True)
            ]
        return pd.DataFrame(rows)


def _at_centre(fit: PlannableFit) -> PlannableFit:
    """With the posterior mean as its one draw. A few draws of very slow drift would rule the average width."""
    likelihood = fit.model.classes().likelihood(fit)
    centre = likelihood.density.constrain(likelihood.mean[None, None])
    return replace(fit, posterior=replace(fit.posterior, variables=centre, latent={}))


def _reach(draws: np.ndarray, level: float) -> float:
    [[_, lower, upper]] = intervals(draws[None], level)
    return (upper - lower) / 2


def _simulate(
    fit: PlannableFit, names: list[str], level: float, seed: int, job: tuple[Any, int]
) -> np.ndarray | Exception:
    """Half the width of each target's interval in one simulated study, or NaN if it gave no answer."""
    case, number = job
    try:
        larger: Any = refit(replace(fit, case=case), generator_for(seed, ("more samples", str(number))))
        larger.require_reliable()
        targets = larger._targets()
        return np.array([_reach(targets[name].draws, level) if name in targets else np.nan for name in names])
    except FAILURES:
        return np.full(len(names), np.nan)
    except Exception as error:  # a job must not raise
        return error


def outlook(target: Target, reaches: np.ndarray, margin: float, level: float) -> dict[str, float]:
    """The simulations say how wide the interval will be. Where it will lie follows from all the present draws."""
    draws, reach = target.draws, reaches[:, None]
    [[middle, lower, upper]] = intervals(draws[None], level)
    shrinkage = reach / ((upper - lower) / 2)
    arms = shrinkage * (lower - middle), shrinkage * (upper - middle)

    def chance_clear(centres: np.ndarray) -> float:
        first, second = (target.shown(centres + arm) - margin for arm in arms)
        return float(np.mean(first * second > 0))

    # By the law of total variance, the variance that the interval loses is that of its future centre.
    joined = middle + np.sqrt(np.maximum(1 - shrinkage**2, 0)) * (draws - middle)
    errors = ndtri(np.random.default_rng(0).permutation(np.arange(0.5, len(draws))) / len(draws))
    afresh = draws + errors * reach / ndtri((1 + level) / 2)
    widths = np.abs(target.shown(middle + arms[1]) - target.shown(middle + arms[0])).ravel()
    return {
        "width": float(widths.mean()),
        "width_error": float(widths.std(ddof=1) / np.sqrt(len(widths))) if len(widths) > 1 else 0.0,
        "p_clear": chance_clear(joined),
        "p_clear_afresh": chance_clear(afresh),
    }
