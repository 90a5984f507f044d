"""Whether to trust a result: was the posterior found, and does the model suit the data?"""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tailwright.diagnostics.residuals.outcome import LEVEL
from tailwright.errors import COMMAND_OPTIONS, Option, worded
from tailwright.fitting.residual_words import Goodness, Grade
from tailwright.naming import counted, join_words, quote
from tailwright.reports.section import Tone, Verdict

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch, Key
    from tailwright.fitting.result import Fit

MOST_NAMED = 5
METHOD_NAMES = {
    "importance": "importance sampling",
    "nuts": "NUTS",
    "advi": "ADVI",
    "compound": "PyMC's compound sampler",
}


def computation(fit: Fit) -> Verdict:
    attempt, name = fit.final_attempt, METHOD_NAMES[fit.method]
    if fit.reliable:
        retries = len(fit.attempts) - 1
        after = f", after {counted(retries, 'failed attempt')}" if retries else ""
        return Verdict(f"Reliable: {name} passed its checks{after}.", Tone.GOOD)
    blamed = f" The trouble is in {join_words(attempt.culprits)}." if attempt.culprits else ""
    return Verdict(f"Not reliable: {name} ended with {attempt.faults}.{blamed} {_remedy(fit)}", Tone.BAD)


def _remedy(fit: Fit) -> str:
    if not any(attempt.method in ("nuts", "compound") for attempt in fit.attempts):
        auto = Option("method", "auto", flag="--method auto")
        return worded(t"Fit again with {auto}, or add {Option('fallback', 'nuts', flag='--fallback nuts')}.")
    if remedies := [check.remedy for attempt in fit.attempts for check in attempt.checks if check.remedy]:
        return remedies[0]
    # No command takes priors.
    return fit.view.simplification + ("" if COMMAND_OPTIONS.get() else " Tighter priors can also help.")


def of_fit(fit: Fit, goodness: Goodness | None = None) -> Verdict:
    """Showing a fit goes without its goodness of fit, which can take long."""
    verdict, advice = _found_and_suited(fit, goodness), fit.view.advice(fit)
    return verdict + Verdict(" ".join(advice), Tone.DOUBTFUL) if advice else verdict


def _found_and_suited(fit: Fit, goodness: Goodness | None) -> Verdict:
    computed = computation(fit)
    if not fit.reliable:
        return computed
    if goodness is None:
        return computed + Verdict("Whether the model suits the data is for residuals() to say.", Tone.OPEN)
    if goodness.grade is not Grade.MISFIT:
        return computed + goodness.verdict
    warning = f"So the answer may be wrong, although {METHOD_NAMES[fit.method]} passed its checks."
    return goodness.verdict + Verdict(f"{warning} {fit.view.remedy}", Tone.BAD)


def of_batch(batch: Batch, with_residuals: bool) -> Verdict:
    computed = _batch_computation(batch)
    if not any(fit.reliable for fit in batch.fits.values()):
        return computed
    if not with_residuals:
        return computed + Verdict("Whether the model suits the data is for report() to say.", Tone.OPEN)
    suited = batch_residuals(batch)
    if suited.tone is not Tone.BAD:
        return computed + suited
    # "Reliable" speaks only of the computation, but here it would seem to take back the warning.
    return suited + _batch_computation(batch, "The computation passed its checks")


def _named(keys: Sequence[Key]) -> str:
    return join_words([quote(" ".join(map(str, key))) for key in keys], most=MOST_NAMED)


def _batch_computation(batch: Batch, passing: str = "") -> Verdict:
    fits = batch.fits
    methods = Counter(METHOD_NAMES[fit.method] for fit in fits.values() if fit.reliable)
    passed, how = methods.total(), ", ".join(f"{count:,} by {name}" for name, count in methods.most_common())
    if passed == len(batch):
        opening = f"{passing} in every fit" if passing else "Reliable: every fit passed its checks"
        return Verdict(f"{opening} ({how}).", Tone.GOOD)
    faults = {
        "failed the checks": [key for key, fit in fits.items() if not fit.reliable],
        "could not be fitted": [key for key in batch if key not in fits],
    }
    listed = " and ".join(f"{len(keys):,} {fault} ({_named(keys)})" for fault, keys in faults.items() if keys)
    among = f"{passed:,} of {counted(len(batch), batch.view.item)}{f' ({how})' if how else ''}"
    return Verdict(f"{passing or 'Reliable'} for {among}; {listed}. The status table says why.", Tone.BAD)


def batch_residuals(batch: Batch) -> Verdict:
    """Some misfits come by chance, so the tone is bad only if there are more than chance explains."""
    from scipy.special import bdtrc

    every = [goodness for goodness in batch.goodness if goodness]
    counts = Counter(goodness.grade for goodness in every)
    checked, misfits = len(every) - counts[Grade.UNCHECKED], counts[Grade.MISFIT]
    if not checked:
        return every[0].verdict
    others = {
        Grade.SLIGHT: "slight departures",
        Grade.LIGHT: "light tails",
        Grade.WILD: "wild readings (which the fit discounts)",
    }
    found = [f"{phrase} in {counts[grade]:,}" for grade, phrase in others.items() if counts[grade]]
    rest, tone = f" There are {join_words(found)}." if found else "", Tone.GOOD
    if checked < len(every):
        rest, tone = f"{rest} Not checked: {len(every) - checked:,} more.", Tone.OPEN
    among = counted(checked, batch.view.item)
    if not misfits:
        return Verdict(f"The residuals of {among} show no misfit.{rest}", tone)
    keys = [key for key, own in zip(batch, batch.goodness, strict=True) if own and own.grade is Grade.MISFIT]
    which = f"{misfits:,} of {among} ({_named(keys)})"
    if bdtrc(misfits - 1, checked, LEVEL) < LEVEL * 1.001:  # so that one of one counts
        answers = "that answer" if misfits == 1 else "those answers"
        opening = f"The residuals say that the model does not fit {which}"
        return Verdict(f"{opening}, so {answers} may be wrong.{rest} {batch.view.remedy}", Tone.BAD)
    opening = f"The residuals flag a misfit in {which}, which is no more than chance could flag."
    return Verdict(opening + rest, Tone.DOUBTFUL if misfits > LEVEL * checked else tone)
