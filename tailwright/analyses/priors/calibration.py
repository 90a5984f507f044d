"""Simulation-based calibration (Talts et al. 2018) on the user's own design."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from tailwright.analyses.priors.prior_fit import one_draw, prior_fit
from tailwright.analyses.result import Analysis
from tailwright.checks import SamplingError
from tailwright.diagnostics.residuals.distribution import anderson_darling
from tailwright.diagnostics.residuals.outcome import holm
from tailwright.errors import DataError, Option
from tailwright.fitting.api import prepare_one
from tailwright.fitting.posterior import DEFAULT_LEVEL, check_level, evenly, fit_case, merge_chains
from tailwright.fitting.residuals_of_fit import source_of
from tailwright.fitting.result import Fit
from tailwright.fitting.workers import run_jobs
from tailwright.inference.options import Options
from tailwright.naming import counted, join_words
from tailwright.progress import progress_bar, shows_progress, task
from tailwright.reports.numbers import probability
from tailwright.reports.section import Section
from tailwright.reports.tables import cut_table
from tailwright.seeds import generator_for, settle_seed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FEWEST_SETS, MOST_SETS, ALARM = 20, 100_000, 0.01
COPIES = 200
EXTREME = "had values too near a bound, or each other, for a computer to hold"
UNFITTABLE, FAILED, RAISED = "did not suit the model", "failed the checks", "raised an error when fitted"
# A verdict needs answers for half of the data sets that a computer can hold, and for a quarter of them all.
LEAST_OF_HELD, LEAST_OF_ALL, MOST_RAISED = 0.5, 0.25, 0.1
FEW_LOST = 0.1  # beyond this share, the verdict says which data sets it speaks for
CAPTION = (
    "If the fitting is right, the true value lies below the posterior's median in half of the data sets, below its "
    "0.1 quantile in a tenth, and so on. Each curve is the share found minus the share expected, and should stay "
    "inside the grey 99% band. An arch means estimates that are too high, and a dip too low; a rise and then a dip "
    "means intervals that are too narrow."
)


@dataclass(frozen=True)
class Lost:
    """A data set that gave no answer."""

    reason: str
    error: Exception | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Analysis):
    """The result of `tw.calibrate`: where the true values fell in their posteriors.

    Attributes:
        ranks: The posterior probability below the truth, by data set and quantity.
        lost: The number of data sets that gave no answer, by reason.
    """

    prior: Fit
    ranks: pd.DataFrame  # the probability below the truth, by data set and quantity; NaN with no answer
    lost: dict[str, int]  # the data sets with no answer, by reason
    errors: dict[str, str]  # for each reason that comes with an error, the first

    software: ClassVar[tuple[str, ...]] = ("PyMC", "nutpie", "NumPy")

    @property
    def title(self) -> str:
        """The heading of the printed result and of its report."""
        return f"{self.prior.model.title}: calibration"

    @property
    def sets(self) -> int:
        """The number of data sets that were simulated."""
        return len(self.ranks) + sum(self.lost.values())

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """Remarks on the data and on the answer."""
        counts = join_words([f"{count:,} {reason}" for reason, count in self.lost.items()])
        examples = [f"The first that {reason}: {message}" for reason, message in self.errors.items()]
        return [f"Of {self.sets:,} simulated data sets, {counts}.", *examples] if self.lost else []

    @property
    def too_few_answered(self) -> bool:
        """Whether too few data sets were answered to speak for the fitting.

        Leaving sets out by their values alone keeps ranks uniform, and no real data are beyond a float. So those
        count against the fitting less than its own failures do, which may be just where it is wrong.
        """
        return self._often_raised or len(self.ranks) < max(
            LEAST_OF_HELD * self._held, LEAST_OF_ALL * self.sets
        )

    @property
    def _held(self) -> int:
        return self.sets - self.lost.get(EXTREME, 0)

    @property
    def _often_raised(self) -> bool:
        return self.lost.get(RAISED, 0) > MOST_RAISED * self._held

    def summary(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Tabulate each quantity's coverage, and a test that its ranks are uniform.

        Args:
            level: The probability of the intervals whose coverage is measured.

        Returns:
            The coverage as `estimate`, with its own 95% interval, and `sets`, `p_value` and `verdict`.
        """
        check_level(level)
        rows = []
        for name, column in self.ranks.items():
            ranks = column.dropna().to_numpy()
            covered, count = np.count_nonzero(np.abs(ranks - 0.5) < level / 2), len(ranks)
            # Jeffreys's interval, which must reach the estimate when that is 0 or 1.
            lower, upper = special.betaincinv(covered + 0.5, count - covered + 0.5, [0.025, 0.975])
            share, p_value = covered / count, anderson_darling(ranks).p_value
            rows.append((name, share, min(lower, share), max(upper, share), count, p_value))
        table = pd.DataFrame(rows, columns=["quantity", "estimate", "lower", "upper", "sets", "p_value"])
        is_off = np.array(holm(table["p_value"].tolist())) < ALARM
        return table.assign(verdict=np.where(is_off, "off", "no verdict" if self.too_few_answered else "ok"))

    @property
    def reliable(self) -> bool:
        """Whether every quantity's true values fall evenly in their posteriors."""
        return bool((self.summary()["verdict"] == "ok").all())

    @property
    def answer(self) -> str:
        """The answer in a sentence."""
        if self.too_few_answered:
            return (
                f"No answer: only {len(self.ranks):,} of {self.sets:,} simulated data sets gave a posterior."
            )
        coverage = self.summary()["estimate"]
        span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (coverage.min(), coverage.max())))
        sets = counted(len(self.ranks), "data set")
        return f"Of {sets} drawn from the priors, 95% intervals held the truth in {span}, by quantity."

    @property
    def verdict(self) -> str:
        """Whether to trust the answer, and why."""
        if self.too_few_answered:
            return f"No verdict: the data sets that are left cannot speak for the others. {self._remedy()}"
        if off := self.summary().query("verdict == 'off'")["quantity"].tolist():
            return f"Not calibrated: the true values of {join_words(off)} do not fall evenly in their posteriors."
        finding = "the true values fall evenly in their posteriors, as far as this many data sets can tell."
        if sum(self.lost.values()) > FEW_LOST * self.sets:
            return (
                f"Calibrated on the {len(self.ranks):,} of {self.sets:,} data sets that gave an answer: {finding} "
                "This says nothing of data like the others."
            )
        return f"Calibrated: {finding}"

    def _remedy(self) -> str:
        if self._often_raised:
            return "Mend the error below."
        if max(self.lost, key=self.lost.__getitem__) == FAILED:
            options = f"{Option('method', 'auto')} or {Option('fallback', 'auto')}"
            return f"Try {options} if you have not, or else narrower priors."
        return "Narrow the priors: tw.prior_predictive shows what they allow."

    def tables(self) -> list[tuple[str, pd.DataFrame]]:
        rows = [
            (name, f"{share:.2f}", f"{lower:.2f} to {upper:.2f}", sets, probability(p_value), verdict)
            for name, share, lower, upper, sets, p_value, verdict in self.summary().to_numpy()
        ]
        table = pd.DataFrame(
            rows, columns=["quantity", "coverage", "95% interval", "sets", "p of uniform ranks", "verdict"]
        )
        return [("", cut_table(table))]

    def plot(self) -> Figure:
        """Draw how far each quantity's ranks are from uniform, inside a 99% band."""
        from tailwright.analyses.priors.figures import rank_figure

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


def _run(options: Options, job: tuple[int, Fit]) -> dict[str, float] | Lost | Exception:
    try:
        with np.errstate(all="ignore"):
            return _ranks(options, *job)
    except Exception as error:  # a job must not raise, so the caller does
        return error


def _ranks(options: Options, number: int, truth: Fit) -> dict[str, float] | Lost:
    rng, source = generator_for(truth.seed, ("calibration", str(number))), source_of(truth)
    try:
        model, case = source.replicate(rng)
    except DataError as error:
        return Lost(UNFITTABLE, error)
    if not source.is_faithful(case):
        return Lost(EXTREME)
    try:
        posterior = fit_case(model, case, options, rng)
    except (DataError, SamplingError) as error:
        return Lost(RAISED, error)
    if not posterior.attempts[-1].passed:
        return Lost(FAILED)
    drawn = model.quantities(case, merge_chains(posterior.variables))
    try:
        # Some quantities add noise of their own, such as a flow's error, which must vary among the truths too.
        copies = model.quantities(case, evenly(truth.variables, COPIES, repeat=True))
    except KeyError as missing:
        return Lost(
            UNFITTABLE, DataError(f"It calls for {missing}, which the model of your data does not have.")
        )
    copy = rng.integers(COPIES)
    true = {name: values[copy] for name, values in copies.items()}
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
    """Simulate data sets from the priors, fit each, and see whether the intervals hold the truth.

    Args:
        model: A Tailwright model, or a PyMC model with its data inside.
        data: The table whose design, such as its times and groups, the simulations share.
        sets: How many data sets to simulate, from 20 up.
        method: "auto", "importance", "nuts" or "advi", as in `tw.fit`.
        fallback: The method to turn to if `method` fails its checks.
        seed: Fixes the result. Without one, a seed is drawn.
        workers: The number of processes to use. By default there is one for each core.
        client: A Dask client, whose workers then do the fitting.
        progress: Whether to show progress. By default it is shown in terminals and notebooks.

    Returns:
        Each quantity's `ranks`, with its coverage and a test of their uniformity in `summary()`.

    Examples:
        >>> model = tw.Regression("y ~ x1", "normal")
        >>> result = tw.calibrate(model, tw.examples.noisy_predictors(40), sets=20, seed=1, workers=1)
        >>> result.sets, result.reliable
        (20, True)
    """
    if not (isinstance(sets, Integral) and FEWEST_SETS <= sets <= MOST_SETS):
        raise ValueError(f"sets must be a whole number from {FEWEST_SETS} to {MOST_SETS:,}, not {sets!r}.")
    options, seed = Options(method, fallback), settle_seed(seed)
    with task("Drawing from the priors", shown=progress):
        model, case, _ = prepare_one(model, data)
        prior = prior_fit(model, case, max(sets, 1000), seed, generator_for(seed, ("prior",)))
        jobs = [(number, one_draw(prior, number)) for number in range(sets)]
    answered: dict[int, dict[str, float]] = {}
    unanswered: dict[int, Lost] = {}
    counts: Counter[str] = Counter()
    with progress_bar("Calibrating", sets, "data sets", shows_progress(progress)) as report:
        for number, result in run_jobs(partial(_run, options), jobs, workers, client):
            if isinstance(result, Exception):
                raise result
            if isinstance(result, Lost):
                unanswered[number] = result
                counts[result.reason] += 1
                if result.error and counts[RAISED] > sets / 2:
                    result.error.add_note(
                        f"Fitting most of the {sets:,} simulated data sets raised an error."
                    )
                    raise result.error
            else:
                answered[number] = result
            if report:
                report(len(answered) + len(unanswered))

    errors: dict[str, str] = {}
    for _, lost in sorted(unanswered.items()):
        if lost.error:
            errors.setdefault(lost.reason, str(lost.error))
    ranks = pd.DataFrame.from_dict(answered, orient="index").sort_index()
    enough = [
        name
        for name in prior.posterior.quantities
        if name in ranks and ranks[name].count() >= FEWEST_SETS / 2
    ]
    calibration = Calibration(prior, ranks[enough], dict(sorted(counts.items())), errors)
    if not enough:
        remarks = [*calibration.notes, "See tw.prior_predictive for what the priors allow."]
        raise DataError(f"Too few simulated data sets gave an answer. {' '.join(remarks)}")
    return calibration
