"""A river fit's likelihood, reading by reading, as densities of the concentrations themselves."""

from functools import cached_property

import numpy as np

from tailwright.diagnostics.criteria import LogLikelihood
from tailwright.diagnostics.quadrature import log_sum
from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.likelihood import NO_GROUPS, Likelihood
from tailwright.fitting.posterior import evenly
from tailwright.models.river.fit import RiverFit
from tailwright.models.river.system import each
from tailwright.progress import task
from tailwright.seeds import generator_for
from tailwright.threads import in_threads

FEWEST_DRAWS, MOST_DRAWS, RUNS_AT_MEAN = 120, 500, 40
PARTICLES, DRAWS_TIMES_READINGS = 300, 100_000


class RiverLikelihood(Likelihood):
    fit: RiverFit

    @cached_property
    def _order(self) -> np.ndarray:
        """Puts the fitted readings in the order of the user's rows."""
        case = self.fit.case
        return np.lexsort((case.readings.outflow, case.rows.positions[case.fitted]))

    def observations(self) -> list[np.ndarray]:
        case = self.fit.case
        return [values[case.fitted][self._order] for values in (case.result, case.censor)]

    def evaluate(self, kind: str | None, group: str | None, new_effects: int | None) -> LogLikelihood:
        from tailwright.models.river.signal import held_out

        fit, case = self.fit, self.fit.case
        if group is not None:
            raise DataError(NO_GROUPS)
        if not case.fitted.any():
            raise DataError("Every result is censored, so there is no likelihood to compare.")
        centre = {name: chains[0] for name, chains in self.density.constrain(self.mean[None, None]).items()}
        if kind == "conditional":
            values, [at_mean] = held_out(case, evenly(fit.complete_draws, 1000)), held_out(case, centre)
            error, note = 0.0, "Each result is scored given all the others."
        else:
            values, at_mean, error = self._filtered(centre)
            note = "The latent series, error weights and censored values are integrated out."
        jacobian = -case.readings.value * (case.readings.censor == 0) if fit.model.log else 0
        values, at_mean = ((terms + jacobian)[..., self._order] for terms in (values, at_mean))
        return LogLikelihood(values, at_mean, np.arange(len(at_mean)), "plain", "result", error, note)

    def _filtered(self, centre: Draws) -> tuple[np.ndarray, np.ndarray, float]:
        from tailwright.models.river import particles

        fit, case = self.fit, self.fit.case
        rng, guide = generator_for(fit.seed, ("particles",)), particles.guides(fit.posterior.latent)
        count = min(max(DRAWS_TIMES_READINGS // len(self._order), FEWEST_DRAWS), MOST_DRAWS)
        draws = evenly(fit.variables, count if case.latent else 2 * MOST_DRAWS)
        runs = [list(each(draws)), list(each(centre)) * RUNS_AT_MEAN]
        with task("Running the particle filter", sum(map(len, runs))) as progress:

            def terms(draw: Draws, own: np.random.Generator) -> np.ndarray:
                result = particles.one_step_ahead(case, draw, guide, PARTICLES, own)[particles.TERM]
                progress.advance()
                return result

            values, repeats = (np.array(in_threads(terms, own, rng.spawn(len(own)))) for own in runs)
        # A particle filter is unbiased for the likelihood, and so a little low for its log. Repeats show by how much.
        totals = repeats.sum(axis=1)
        bias = (log_sum(totals, axis=0) - np.log(RUNS_AT_MEAN) - totals.mean()) / repeats.shape[1]
        error = float(np.sqrt(np.expm1(min(totals.var(ddof=1), 100)) / RUNS_AT_MEAN))
        return values + bias, repeats.mean(axis=0) + bias, error
