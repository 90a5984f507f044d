"""Simulation-based calibration (Talts et al. 2018) on the user's own design."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from tailwright.analyses.result import Analysis
from tailwright.checks import SamplingError
from tailwright.columns.naming import counted, join_words
from tailwright.diagnostics.residuals.distribution import anderson_darling
from tailwright.diagnostics.residuals.outcome import holm
from tailwright.errors import DataError
from tailwright.fitting.api import prepare_one
from tailwright.fitting.posterior import DEFAULT_LEVEL, check_level, evenly, fit_case, merge_chains
from tailwright.fitting.prior import one_draw, prior_fit
from tailwright.fitting.residuals.of_fit import source_of
from tailwright.fitting.result import Fit
from tailwright.fitting.workers import run_jobs
from tailwright.inference.options import Options
from tailwright.progress import progress_bar, shows_progress
from tailwright.reports import text
from tailwright.reports.numbers import probability
from tailwright.reports.section import Section
from tailwright.seeds import generator_for, settle_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_SETS, MOST_SETS, ALARM = 20, 100_000, 0.01
COPIES = 200
EXTREME = "had values too near a bound, or each other, for a computer to hold"
UNFITTABLE, FAILED = "could not be fitted", "failed the checks"
CAPTION = (
    "If the fitting is right, the true value lies below the posterior's median in half of the data sets, below its "
    "0.1 quantile in a tenth, and so on. Each curve is the share found minus the share expected, and should stay "
    "inside the grey 99% band. An arch means estimates that are too high, and a dip too low; a rise and then a dip "
    "means intervals that are too narrow."
)


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Analysis):
    prior: Fit
    ranks: pd.DataFrame  # the probability below the truth, by data set and quantity; NaN with no answer
    lost: dict[str, int]  # the data sets with no answer, by reason

    software: ClassVar[tuple[str, ...]] = ("PyMC", "nutpie", "NumPy")

    @property
    def title(self) -> str:
        return f"{self.prior.model.title}: calibration"

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        lost = join_words([f"{count:,} {reason}" for reason, count in self.lost.items()])
        return [f"Of {len(self.ranks) + sum(self.lost.values()):,} simulated data sets, {lost}."] * bool(
            self.lost
        )

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each quantity's coverage with its 95% interval, and a test that its ranks are uniform."""
        check_level(level)
        rows = []
        for name, column in self.ranks.items():
            ranks = column.dropna().to_numpy()
            covered, count = np.count_nonzero(np.abs(ranks - 0.5) < level / 2), len(ranks)
            ends = special.betaincinv(covered + 0.5, count - covered + 0.5, [0.025, 0.975])
            rows.append(
                (
                    name,
                    covered / count,
                    min(ends[0], covered / count),
                    max(ends[1], covered / count),
                    count,
                    anderson_darling(ranks).p_value,
                )
            )
        table = pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper", "sets", "p_value"])
        return table.assign(verdict=np.where(np.array(holm(table["p_value"].tolist())) < ALARM, "off", "ok"))

    @property
    def reliable(self) -> bool:
        return bool((self.summary()["verdict"] == "ok").all())

    @property
    def answer(self) -> str:
        coverage = self.summary()["estimate"]
        span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (coverage.min(), coverage.max())))
        sets = counted(len(self.ranks), "data set")
        return f"Of {sets} drawn from the priors, 95% intervals held the truth in {span}, by quantity."

    @property
    def verdict(self) -> str:
        if off := self.summary().query("verdict != 'ok'")["quantity"].tolist():
            return f"Not calibrated: the true values of {join_words(off)} do not fall evenly in their posteriors."
        return "Calibrated: the true values fall evenly in their posteriors, as far as this many data sets can tell."

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        rows = [
            (
                r.quantity,
                f"{r.estimate:.2f}",
                f"{r.lower:.2f} to {r.upper:.2f}",
                r.sets,
                probability(r.p_value),
                r.verdict,
            )
            for r in self.summary().itertuples()
        ]
        table = pd.DataFrame(
            rows, columns=["quantity", "coverage", "95% interval", "sets", "p of uniform ranks", "verdict"]
        )
        return [("", text.cut_table(table, text.MAX_ROWS))]

    def plot(self) -> "Figure":
        from tailwright.reports.priors import rank_figure

        return rank_figure(self.title, self.ranks)

    def sections(self) -> list[Section]:
        methods = [
            "Each data set was simulated from one draw of the priors and fitted with the same priors. Ranks were "
            f"tested by Anderson–Darling at the 1% level, with Holm's correction. The seed was {self.prior.seed}.",
        ]
        return [
            Section("Figure", figures=[(CAPTION, self.plot())]),
            Section("Coverage", tables=self.tables()),
            Section("Methods", methods, listing=self.prior.model.describe(self.prior.case)),
        ]


def _ranks(options: Options, job: tuple[int, Fit]) -> dict[str, float] | str | Exception:
    number, truth = job
    rng = generator_for(truth.seed, ("calibration", str(number)))
    try:
        with np.errstate(all="ignore"):
            source = source_of(truth)
            model, case = source.replicate(rng)
            if not source.is_faithful(case):
                return EXTREME
            posterior = fit_case(model, case, options, rng)
            if not posterior.attempts[-1].passed:
                return FAILED
            drawn = model.quantities(case, merge_chains(posterior.variables))
            # Some quantities add noise of their own, such as a flow's error, which must vary among the truths too.
            copies = model.quantities(case, evenly(truth.variables, COPIES, repeat=True))
            copy = rng.integers(COPIES)
            true = {name: values[copy] for name, values in copies.items()}
    except (DataError, KeyError):  # a KeyError, if these data call for a parameter that the first did not
        return UNFITTABLE
    except SamplingError:
        return FAILED
    except Exception as error:  # a job must not raise
        return error
    ranks: dict[str, Any] = {}
    for name, draws in drawn.items():
        if name in true and name not in posterior.findings.undetermined and np.ptp(draws) > 0:
            below, tied = np.count_nonzero(draws < true[name]), np.count_nonzero(draws == true[name])
            ranks[name] = (below + rng.random() * (tied + 1)) / (len(draws) + 1)
    return ranks


def calibrate(
    model: Any,
    data: pd.DataFrame | None = None,
    *,
    sets: int = 200,
    method: str = "auto",
    fallback: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Calibration:
    """Simulate data sets from the priors, on the design of `data`; fit each; and see where the truth falls.

    Args:
        sets: How many data sets. The other arguments are those of `fit_each`.
    """
    if not (isinstance(sets, Integral) and FEWEST_SETS <= sets <= MOST_SETS):
        raise ValueError(f"sets must be a whole number from {FEWEST_SETS} to {MOST_SETS:,}, not {sets!r}.")
    options, seed, (model, case, _) = Options(method, fallback), settle_seed(seed), prepare_one(model, data)
    prior = prior_fit(model, case, max(sets, 1000), seed, generator_for(seed, ("prior",)))
    jobs, results = [(number, one_draw(prior, number)) for number in range(sets)], {}
    with progress_bar("Calibrating", sets, "data sets", shows_progress(progress)) as report:
        for number, result in run_jobs(partial(_ranks, options), jobs, workers, client):
            if isinstance(result, Exception):
                raise result
            results[number] = result
            if report:
                report(len(results))
    lost = dict(sorted(Counter(result for result in results.values() if isinstance(result, str)).items()))
    ranks = pd.DataFrame.from_dict(
        {n: r for n, r in sorted(results.items()) if isinstance(r, dict)}, orient="index"
    )
    ranks = ranks[
        [
            name
            for name in prior.posterior.quantities
            if name in ranks and ranks[name].count() >= FEWEST_SETS / 2
        ]
    ]
    if ranks.empty:
        raise DataError(
            f"Too few simulated data sets gave an answer ({lost}). See tw.prior_predictive for what the priors allow."
        )
    return Calibration(prior, ranks.sort_index(), lost)
