"""A regression as a PyMC graph."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import pymc as pm
import pytensor.tensor as pt

from tailwright.models.parts.families import ResponseFamily
from tailwright.models.parts.predictors.gap_graph import add_gaps
from tailwright.models.parts.predictors.graph import add_predictor, within
from tailwright.models.parts.priors import add_prior
from tailwright.models.regression.case import MASSES, ObservedTerm, RegressionCase
from tailwright.models.regression.serial import errors_and_variances
from tailwright.models.regression.term_graphs import term_logp

if TYPE_CHECKING:
    from tailwright.models.regression.model import Regression

SECOND_MODE_LOG_PRECISION = 3.0  # above the pilot's


def build(model: Regression, case: RegressionCase) -> pm.Model:
    family, process = model.family_for(case), case.process
    with pm.Model(check_bounds=False) as graph:
        data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
        shapes = {
            name: pm.Deterministic(name, least + add_prior(name, prior.family, data, f"{name}_above_least"))
            for name, (least, prior) in model.shapes.items()
        }
        group_nu = shapes.pop("group_nu", None)
        if "sigma_is_intercept" in data:
            # Heavier tails go with a smaller sigma, but sigma (1 + 1/nu) is orthogonal to nu (Cox and Reid 1987).
            data["sigma_centre"] -= data["sigma_is_intercept"] * pt.log1p(1 / shapes["nu"])
        serial = None
        if process:  # only then is numba worth importing
            from tailwright.models.parts.serial import graph as serial_graph

            serial = serial_graph.add_serial_parameters(process, data)
        eta = {part: add_predictor(own, data, group_nu, serial) for part, own in case.predictors.items()}
        eta = add_gaps(case.gaps, data, eta, {part: graph[f"{part}_coefficients"] for part in eta})

        for name, value in family.second_mode.items():
            graph.set_initval(graph[f"{name}_above_least"], value - model.shapes[name][0])
        if family.second_mode and case.predictors["precision"].names[0] == "Intercept":
            rise = pt.zeros_like(data["precision_centre"])[0].set(SECOND_MODE_LOG_PRECISION)
            graph.set_initval(
                graph["precision_scores"], pt.linalg.solve(data["precision_cholesky_factor"], rise)
            )

        if process and process.is_filtered:
            readings = partial(
                errors_and_variances, family, model.quantile, eta, shapes, within(data, "serial_"), pt
            )
            serial_graph.add_filtered_process(process, data, readings, shapes.get("nu"))
        elif process and serial:
            # The pilot's variances hold at its own precision, and part of each goes as a power of that.
            change = (
                family.dispersion_power * (eta[family.rho_name] - data["serial_log_rho"])
                if family.rho_name
                else 0
            )
            variances = data["serial_least_variance"] + data["serial_extra_variance"] * pt.exp(change)
            residuals = data["serial_response"] - eta["location"]
            eta["location"] += serial_graph.add_explicit_process(
                process, serial, data, residuals, 1 / variances
            )
        for term in case.terms:
            if term.name in MASSES or not (process and process.is_filtered):
                _observe(term, family, model.quantile, eta, shapes, within(data, f"{term.name}_"))
    return graph


def _observe(
    term: ObservedTerm,
    family: ResponseFamily,
    quantile: float,
    eta: Mapping[str, Any],
    shapes: Mapping[str, Any],
    data: Mapping[str, Any],
) -> None:
    rows, known = data.get("rows"), {name: data[name] for name in term.known}
    own = {part: eta[part] if rows is None or eta[part].ndim == 0 else eta[part][rows] for part in term.parts}
    if term.name in MASSES:
        pm.Bernoulli(term.name, logit_p=own[MASSES[term.name]], observed=data["values"])
        return
    given = own | dict(shapes) | known

    def logp(values: Any, *parameters: Any) -> Any:
        return term_logp(term.name, family, quantile, dict(zip(given, parameters, strict=True)), values)

    pm.CustomDist(term.name, *given.values(), logp=logp, observed=data["values"])
