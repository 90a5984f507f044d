"""Whether to trust a result: was the posterior found, and does the model suit the data?"""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING

from tailwright.checks import NEAR_ROUNDING, UNVISITED
from tailwright.errors import COMMAND_OPTIONS, Option, worded
from tailwright.fitting import residual_words
from tailwright.naming import counted, join_words

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit

METHOD_NAMES = {
    "importance": "importance sampling",
    "nuts": "NUTS",
    "advi": "ADVI",
    "compound": "PyMC's compound sampler",
}
FALSE_ALARMS = 0.05  # of each fit's residual tests, taken together


class Tone(IntEnum):
    GOOD = 0
    OPEN = 1  # nothing has failed, but the residuals have not been looked at
    DOUBTFUL = 2
    BAD = 3


@dataclass(frozen=True)
class Verdict:
    text: str
    tone: Tone

    @classmethod
    def plain(cls, text: str, passed: bool) -> Verdict:
        return cls(text, Tone.GOOD if passed else Tone.BAD)

    def __add__(self, other: Verdict) -> Verdict:
        return Verdict(f"{self.text} {other.text}", max(self.tone, other.tone))


def computation(fit: Fit) -> str:
    attempt = fit.final_attempt
    name = METHOD_NAMES[attempt.method]
    if fit.reliable:
        retries = len(fit.attempts) - 1
        return f"Reliable: {name} passed its checks" + (
            f", after {counted(retries, 'failed attempt')}." if retries else "."
        )
    blamed = f" The trouble is in {join_words(attempt.culprits)}." if attempt.culprits else ""
    return f"Not reliable: {name} ended with {attempt.faults}.{blamed} {_remedy(fit)}"


def _remedy(fit: Fit) -> str:
    view, takes_priors = fit.model.classes().view(), COMMAND_OPTIONS.get() is None
    if not any(attempt.method in ("nuts", "compound") for attempt in fit.attempts):
        auto, nuts = (
            Option("method", "auto", flag="--method auto"),
            Option("fallback", "nuts", flag="--fallback nuts"),
        )
        return worded(t"Fit again with {auto}, or add {nuts}.")
    failed = {check.name for attempt in fit.attempts for check in attempt.checks if not check.passed}
    if NEAR_ROUNDING in failed:
        return "Narrow the priors that let a shape or degrees of freedom pass 1e10, where floats lose the density."
    if UNVISITED in failed:
        return "Sum the discrete unknowns out of the model, as pm.Mixture does, or fit each of their values apart."
    return f"{view.simplification} Tighter priors can also help." if takes_priors else view.simplification


def tone_of(residuals: Residuals) -> Tone:
    if residuals.passed:
        return Tone.GOOD
    return Tone.BAD if residual_words.brief(residuals).startswith("misfit") else Tone.DOUBTFUL


def of_fit(fit: Fit, residuals: Residuals | str | None = None) -> Verdict:
    """`residuals` is from `residual_words.examine`. Showing a fit goes without, since they can take long."""
    computed = Verdict.plain(computation(fit), fit.reliable)
    if not fit.reliable:
        return computed
    if residuals is None:
        return computed + Verdict("Whether the model suits the data is for residuals() to say.", Tone.OPEN)
    if isinstance(residuals, str):
        return computed + Verdict(f"The residuals were not checked. {residuals}", Tone.OPEN)
    if (tone := tone_of(residuals)) is not Tone.BAD:
        return computed + Verdict(residual_words.answer(residuals), tone)
    return Verdict(
        f"{residual_words.answer(residuals)} So the answer may be wrong, although {METHOD_NAMES[fit.method]} passed "
        f"its checks. {fit.model.classes().view().remedy}",
        tone,
    )


def of_batch(batch: Batch, with_residuals: bool = False) -> Verdict:
    computed = Verdict.plain(_batch_computation(batch), batch.reliable)
    if not any(fit.reliable for fit in batch.fits.values()):
        return computed
    if not with_residuals:
        return computed + Verdict("Whether the model suits the data is for report() to say.", Tone.OPEN)
    suited = batch_residuals(batch)
    return suited + computed if suited.tone is Tone.BAD else computed + suited


def _batch_computation(batch: Batch) -> str:
    fits = batch.fits.values()
    methods = Counter(METHOD_NAMES[fit.method] for fit in fits if fit.reliable)
    passed, item = methods.total(), batch.model.classes().view().item
    how = ", ".join(f"{count:,} by {name}" for name, count in methods.most_common())
    if passed == len(batch):
        return f"Reliable: every fit passed its checks ({how})."
    faults = {"failed the checks": len(fits) - passed, "could not be fitted": len(batch) - len(fits)}
    listed = " and ".join(f"{count:,} {fault}" for fault, count in faults.items() if count)
    return (
        f"Reliable for {passed:,} of {counted(len(batch), item)}{f' ({how})' if how else ''}; "
        f"{listed}. The status table says why."
    )


def batch_residuals(batch: Batch) -> Verdict:
    """Some misfits come by chance, so the tone is bad only if there are more than chance explains."""
    from scipy.special import bdtrc

    view, cells = batch.model.classes().view(), [cell for cell in batch.goodness_of_fit if cell]
    counts = Counter(cell.partition(":")[0] for cell in cells)
    checked, misfits = len(cells) - counts[residual_words.UNCHECKED], counts["misfit"]
    if not checked:
        reason = "".join(cells[:1]).removeprefix(f"{residual_words.UNCHECKED}: ")
        return Verdict(f"The residuals were not checked. {reason}", Tone.OPEN)
    others = {
        "slight departure": "slight departures in {:,}",
        residual_words.LIGHT: "light tails in {:,}",
        residual_words.WILD: "wild readings (which the fit discounts) in {:,}",
    }
    found = [phrase.format(counts[kind]) for kind, phrase in others.items() if counts[kind]]
    rest = f" There are {join_words(found)}." if found else ""
    rest += f" Not checked: {counts[residual_words.UNCHECKED]:,} more." * bool(
        counts[residual_words.UNCHECKED]
    )
    among = counted(checked, view.item)
    if not misfits:
        return Verdict(
            f"The residuals of {among} show no misfit.{rest}",
            Tone.OPEN if checked < len(cells) else Tone.GOOD,
        )
    if bdtrc(misfits - 1, checked, FALSE_ALARMS) < FALSE_ALARMS * 1.001:  # so that one of one counts
        opening = f"The residuals say that the model does not fit {misfits:,} of {among}"
        return Verdict(f"{opening}, so those answers may be wrong.{rest} {view.remedy}", Tone.BAD)
    tone = Tone.DOUBTFUL if misfits > FALSE_ALARMS * checked else Tone.GOOD
    return Verdict(
        f"The residuals flag a misfit in {misfits:,} of {among}, whose answers need care.{rest}",
        max(tone, Tone.OPEN) if checked < len(cells) else tone,
    )
