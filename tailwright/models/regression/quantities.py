"""A regression's quantities, and what the data leave open about them."""

from collections.abc import Iterator, Sequence

import numpy as np

from tailwright.fitting.case import Draws, Findings
from tailwright.models.parts.predictors.quantities import quantities_of
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.regression.case import RegressionCase
from tailwright.naming import join_words

PRIOR_SPAN = 0.81  # of tau's range, by the default prior's 95% interval
TRADE_OFF = -0.6  # a rank correlation between two SDs' draws


def quantities(case: RegressionCase, draws: Draws, shapes: Sequence[str]) -> dict[str, np.ndarray]:
    result: dict[str, np.ndarray] = {}
    last = [part for part in case.predictors if part not in ("zero", "one")][-1]
    for part, predictor in case.predictors.items():
        named = list(quantities_of(predictor, draws))
        if part in ("sigma", "precision") and all(map(predictor.is_intercept, predictor.names)):
            for i, name in enumerate(predictor.names):
                named[i] = part + "".join(name.partition("[")[1:]), np.exp(named[i][1])
        if part == last:
            named += [(name, draws[name]) for name in shapes]
            named += case.process.quantities(draws) if case.process else ()
        for name, values in named:
            # A predictor may itself be called nu or precision.
            result[f"{name} (of the family)" if name in result else name] = values
    return result


def units(case: RegressionCase) -> dict[str, str]:
    trends = {name: "a year" for name in case.predictors["location"].names if _is_trend(case, name)}
    return trends | ({"tau": "days"} if case.process and case.process.unit else {})


def _is_trend(case: RegressionCase, name: str) -> bool:
    numeric = [own for own in name.split(":") if not own.endswith("]")]
    return len(numeric) == 1 and numeric[0] in case.encoder.first_years


def findings(case: RegressionCase, draws: Draws) -> Findings:
    reason = "no rows that this part of the model uses tell it apart"
    undetermined = {
        qualified(own.part, name): reason for own in case.predictors.values() for name in own.unsupported
    }
    notes = [case.problems, *case.notes] if case.problems else list(case.notes)
    if bounds := {name: end for name, end in case.bounds.items() if name not in undetermined}:
        cause = {"counts": "zero or censored", "successes": "failures or all successes"}.get(
            case.describes, "censored"
        )
        undetermined |= dict.fromkeys(bounds, f"the rows that tell it apart are all {cause}")
        notes.append(
            f"The rows that tell apart {join_words(list(bounds))} are all {cause}, so the data give only a bound. "
            "The other end of any answer about them comes from the prior."
        )
    if case.process:
        notes += _unsplit(case, draws)
        lowest, highest = np.log(np.quantile(draws["tau"], [0.025, 0.975]))
        if case.process.tau_prior.family == "Beta" and highest - lowest > 0.9 * PRIOR_SPAN * np.ptp(
            np.log(case.process.tau_range)
        ):
            undetermined["tau"] = "the data allow anything from the typical gap to the whole run"
    return Findings({}, undetermined, notes, {name: end for name, end in bounds.items() if end})


def _unsplit(case: RegressionCase, draws: Draws) -> Iterator[str]:
    """A fast process is like the errors, and a slow one like an intercept for each series."""
    others = [name for name in draws if name.startswith(("sigma[", "sd(")) or name == "sigma"]
    for name in case.process.sd_names:  # type: ignore[union-attr]
        ranks = np.array([draws[own].argsort().argsort() for own in (name, *others)])
        correlations = np.atleast_2d(np.corrcoef(ranks))[0, 1:]
        if tied := [
            own for own, correlation in zip(others, correlations, strict=True) if correlation < TRADE_OFF
        ]:
            yield f"The data tell the total of {join_words([name, *tied])} better than how it is split."
