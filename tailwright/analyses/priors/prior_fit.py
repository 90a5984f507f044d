"""A model's prior on the user's design, in the form of a fit, so that what simulates from fits can use it."""

from dataclasses import replace
from typing import Any

import numpy as np

from tailwright.checks import Attempt
from tailwright.errors import DataError
from tailwright.fitting.case import Case
from tailwright.fitting.posterior import Posterior, compile_model, summarise
from tailwright.fitting.result import Fit
from tailwright.models.parts.priors import Replaceable

MOST_ROUNDS = 2000


def prior_fit(model: Any, case: Case, draws: int, seed: int, rng: np.random.Generator) -> Fit:
    from tailwright.inference.density import Density

    density = Density(compile_model(model, case), case.inputs)
    if not density.has_proper_prior:
        raise DataError(
            "The model has a prior that cannot be drawn from, such as a flat one. Give it a proper prior."
        )
    if model.wraps_user_code and density.compiled.model.potentials:
        raise DataError("The model has a Potential, which cannot be drawn from. Write it as a distribution.")
    points = np.empty((density.size, 0))
    # An ordered prior is the plain one, less the draws that are out of order.
    for _ in range(MOST_ROUNDS):
        new = density.scatter(draws, rng)
        points = np.hstack([points, new[:, ~np.isnan(new).any(axis=0)]])
        if points.shape[1] >= draws:
            break
    else:
        raise DataError("Too few draws from the prior meet its constraints.")
    variables = density.constrain(points[:, :draws].T[None], case.latent)
    # Priors that are scaled to the data would otherwise follow each simulated data set.
    if isinstance(model, Replaceable):
        model, case = model.with_priors_of(case), model.unobserved(case)
    with np.errstate(all="ignore"):
        posterior = Posterior(variables, {}, [Attempt("prior", "")], **summarise(model, case, variables))
    return model.classes().fit(model, case, posterior, seed)


def one_draw(fit: Fit, number: int) -> Fit:
    variables = {name: values[:, [number]] for name, values in fit.posterior.variables.items()}
    return replace(fit, posterior=replace(fit.posterior, variables=variables))
