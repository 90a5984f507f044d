"""A river fit's likelihood, reading by reading, as densities of the concentrations themselves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.diagnostics.quadrature import log_sum
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.likelihood import NO_GROUPS, Likelihood
from tailwright.fitting.posterior import evenly, merge_chains
from tailwright.progress import task
from tailwright.seeds import generator_for
from tailwright.threads import in_threads

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit

FEWEST_DRAWS, MOST_DRAWS, RUNS_AT_MEAN = 120, 500, 40
PARTICLES, DRAWS_TIMES_READINGS = 300, 100_000


def user_order(case: Case) -> np.ndarray:
    """Puts the fitted readings in the order of the user's rows."""
    fitted = case.observed["fitted"]
    return np.lexsort((case.observed["channel"][fitted] % 2, case.observed["position"][fitted]))


def river_likelihood(fit: Fit, kind: str | None, centre: Draws) -> LogLikelihood:
    """`centre` is the posterior mean, as (1, 1, *shape) arrays."""
    from tailwright.models.river.signal import held_out

    case, model, order = fit.case, fit.model, user_order(fit.case)
    if not len(order):
        raise DataError("Every result is censored, so there is no likelihood to compare.")
    jacobian = -case.inputs["value"] * (case.inputs["censor"] == 0) * model.log
    if kind == "conditional":
        values, at_mean = (
            held_out(case, evenly(fit.complete_draws, 1000)),
            held_out(case, merge_chains(dict(centre)))[0],
        )
        error, note = 0.0, "Each result is scored given all the others."
    else:
        values, at_mean, error = _filtered(fit, merge_chains(dict(centre)))
        note = "The latent series, error weights and censored values are integrated out."
    parts: list[Any] = [(terms + jacobian)[..., order] for terms in (values, at_mean)]
    return LogLikelihood(parts[0], parts[1], np.arange(len(order)), "plain", "result", error, note)


def _filtered(fit: Fit, centre: Draws) -> tuple[np.ndarray, np.ndarray, float]:
    from tailwright.models.river import particles
    from tailwright.models.river.signal import each

    case, rng = fit.case, generator_for(fit.seed, ("particles",))
    guide = particles.guides(fit.posterior.latent)
    count = min(max(DRAWS_TIMES_READINGS // len(case.inputs["value"]), FEWEST_DRAWS), MOST_DRAWS)
    draws = evenly(fit.variables, count if case.latent else 2 * MOST_DRAWS)

    runs = [list(each(draws)), list(each(centre)) * RUNS_AT_MEAN]
    with task("Running the particle filter", sum(map(len, runs))) as progress:

        def terms(draw: Draws, own: np.random.Generator) -> np.ndarray:
            result = particles.one_step_ahead(case, draw, guide, PARTICLES, own)[particles.TERM]
            progress.advance()
            return result

        values, repeats = (np.array(in_threads(terms, own, rng.spawn(len(own)))) for own in runs)
    # A particle filter is unbiased for the likelihood, and so a little low for its log. The repeats show by how much.
    totals = repeats.sum(axis=1)
    bias = (log_sum(totals, axis=0) - np.log(RUNS_AT_MEAN) - totals.mean()) / repeats.shape[1]
    return (
        values + bias,
        repeats.mean(axis=0) + bias,
        float(np.sqrt(np.expm1(min(totals.var(ddof=1), 100)) / RUNS_AT_MEAN)),
    )


class RiverLikelihood(Likelihood):
    def observations(self) -> list[np.ndarray]:
        observed, order = self.fit.case.observed, user_order(self.fit.case)
        return [observed[name][observed["fitted"]][order] for name in ("result", "censor")]

    def evaluate(self, kind: str | None, group: str | None, new_effects: int | None) -> LogLikelihood:
        if group is not None:
            raise DataError(NO_GROUPS)
        return river_likelihood(self.fit, kind, self.density.constrain(self.mean[None, None]))
