"""A custom model's group effects, integrated out, against SciPy and against the whole PyMC graph."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import tailwright as tw
from tailwright.diagnostics import quadrature
from tailwright.fitting import marginal
from tailwright.fitting.marginal import GroupIntegrals
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density
from tailwright.inference.internals import incomplete_beta
from tailwright.inference.internals.program import Program

GROUPS, ROWS, DRAWS, LIMIT = 12, 24, 60, 0.3
MEANS, SDS, SIGMA, NU = np.array([1.0, 0.3]), np.array([0.9, 0.3]), 0.4, 3.5


def simulate(lowest_intercept=None):
    rng = np.random.default_rng(0)
    effects = rng.normal(MEANS, SDS, (GROUPS, 2))
    if lowest_intercept is not None:
        effects[0] = lowest_intercept, 0
    group, x = np.repeat(np.arange(GROUPS), ROWS), np.tile(np.linspace(0, 3, ROWS), GROUPS)
    y = effects[group, 0] + effects[group, 1] * x + SIGMA * rng.standard_t(NU, len(x))
    return pd.DataFrame({"g": group, "x": x, "y": np.maximum(y, LIMIT), "limit": LIMIT}), effects


def censored_lines(centred, correlation):
    def define(data):
        pm.modelcontext(None).add_coord("effect", ["intercept", "slope"])
        means, sds = pm.Normal("means", 0, 3, shape=2), pm.HalfNormal("sds", 1, shape=2)
        factor = sds[:, None] * np.linalg.cholesky([[1, correlation], [correlation, 1]])
        if centred and correlation:
            effects = pm.MvNormal("effects", means, chol=factor, dims=("g", "effect"))
        elif centred:
            effects = pm.Normal("effects", means, sds, dims=("g", "effect"))
        else:
            effects = means + pm.Normal("effects", dims=("g", "effect")) @ factor.T
        line = effects[data["g"], 0] + effects[data["g"], 1] * data["x"]
        errors = pm.StudentT.dist(nu=pm.Gamma("nu", 2, 0.1), mu=line, sigma=pm.HalfNormal("sigma", 1))
        pm.Censored("y", errors, lower=data["limit"], upper=None, observed=data["y"])

    return define


def density_of(define, frame, groups="g"):
    model = tw.Custom(define, groups=groups)
    [case] = model.prepare(frame, [np.arange(len(frame))])
    return Density(compile_model(model, case), case.inputs), case.effects["g"], case.inputs["g_data"]


def near_the_truth(effects, centred, correlation):
    """Draws like a posterior's, and the Cholesky factor of the effects' covariance in each."""
    rng = np.random.default_rng(1)
    draws = {
        "means": rng.normal(MEANS, SDS / 4, (DRAWS, 2)),
        "sds": rng.lognormal(np.log(SDS), 0.2, (DRAWS, 2)),
        "nu": rng.lognormal(np.log(NU), 0.2, DRAWS),
        "sigma": rng.lognormal(np.log(SIGMA), 0.07, DRAWS),
        "effects": rng.normal(effects, [0.15, 0.08], (DRAWS, GROUPS, 2)),
    }
    factors = draws["sds"][:, :, None] * np.linalg.cholesky([[1, correlation], [correlation, 1]])
    if not centred:
        draws["effects"] = (draws["effects"] - draws["means"][:, None]) @ np.linalg.inv(factors).mT
    return draws, factors


def brute_force(rows, means, factor, nu, sigma):
    axis, step = np.linspace(-6.5, 6.5, 201, retstep=True)
    white = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    effects, total = means + white @ factor.T, stats.norm.logpdf(white).sum(axis=1)
    for x, y in rows[["x", "y"]].to_numpy():
        z = (y - effects[:, 0] - effects[:, 1] * x) / sigma
        total += np.log(special.stdtr(nu, z)) if y == LIMIT else stats.t.logpdf(z, nu) - np.log(sigma)
    return special.logsumexp(total) + 2 * np.log(step)


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0, -0.5])
@pytest.mark.parametrize("centred", [True, False])
def test_censored_student_t_lines_match_brute_force_with_little_work(centred, correlation, monkeypatch):
    frame, effects = simulate()
    draws, factors = near_the_truth(effects, centred, correlation)
    density, names, index = density_of(censored_lines(centred, correlation), frame)
    integrals = GroupIntegrals(density, names, index, density.unconstrain(draws))

    cdfs, fill, apply_chosen = [], incomplete_beta._fill, quadrature._apply_chosen

    def counted(*arguments):
        monkeypatch.setattr(incomplete_beta, "MANY", 0)
        monkeypatch.setattr(incomplete_beta, "_fill", lambda *own: (cdfs.append(len(own[0])), fill(*own)))
        return apply_chosen(*arguments)

    monkeypatch.setattr(quadrature, "_apply_chosen", counted)
    values, error = quadrature.integrate(integrals)
    draw = 1  # not one of those on which the rules were chosen
    known = draws["means"][draw], factors[draw], draws["nu"][draw], draws["sigma"][draw]
    expected = [brute_force(rows, *known) for _, rows in frame.groupby("g")]
    np.testing.assert_allclose(values[draw], expected, atol=1e-3)
    assert error < 0.005
    # The CDF is the cost. It is wanted for the censored rows alone, and not on a grid of thousands of nodes.
    assert 0 < sum(cdfs) / (DRAWS * (frame["y"] == LIMIT).sum()) < 400


@pytest.mark.slow
def test_a_wholly_censored_group_matches_brute_force():
    frame, effects = simulate(lowest_intercept=-2)
    assert (frame["y"][:ROWS] == LIMIT).all()
    draws, factors = near_the_truth(effects, False, 0)
    density, names, index = density_of(censored_lines(False, 0), frame)
    values, error = quadrature.integrate(GroupIntegrals(density, names, index, density.unconstrain(draws)))
    for draw in (1, 30):
        known = draws["means"][draw], factors[draw], draws["nu"][draw], draws["sigma"][draw]
        assert values[draw, 0] == pytest.approx(brute_force(frame[:ROWS], *known), abs=3e-3)
    assert error < 0.005


def both_limits(data):
    line = pm.Normal("a", dims="g")[data["g"]] + pm.Normal("b") * (data["x"] - data["x"].mean())
    pm.Censored("y", pm.Normal.dist(line, 1), lower=LIMIT, upper=2, observed=pt.minimum(data["y"], 2))


def own_scales_and_two_responses(data):
    a, scale = pm.Normal("a", dims="g"), pm.LogNormal("scale", dims="g")
    pm.Normal("y", a[data["g"]], scale[data["g"]], observed=data["y"])
    pm.Normal("x", a[data["g"]], pm.HalfNormal("sigma"), observed=data["x"])


def crossed(data):
    line = pm.Normal("a", np.linspace(0, 1, 4), dims="g")[data["g"]] + pm.Normal("b", dims="h")[data["h"]]
    pm.Normal("y", line, 1, observed=data["y"])


def as_many_slopes_as_groups(data):
    powers = data["x"][:, None] ** np.arange(4)
    terms = pm.Normal("a", dims="g")[data["g"], None] * powers * pm.Normal("b", 0, 0.1, shape=4)
    pm.Normal("y", terms.sum(axis=1), 1, observed=data["y"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("define", "steps_aside"),
    [(both_limits, 0), (own_scales_and_two_responses, 0), (crossed, 0), (as_many_slopes_as_groups, 1)],
)
def test_the_shortcut_equals_the_whole_graph_or_steps_aside(define, steps_aside, monkeypatch):
    frame = simulate()[0].query("g < 4")[::3].assign(h=lambda own: np.arange(len(own)) % 4)
    density, names, index = density_of(define, frame, ["g", "h"] if define is crossed else "g")
    points = np.random.default_rng(0).normal(0, 0.4, (density.size, 6))
    quick = GroupIntegrals(density, names, index, points)
    assert sum(p.evaluate.func == quick._evaluate_whole for p in quick.pieces) == steps_aside
    monkeypatch.setattr(marginal.GroupIntegrals, "_quicker", lambda *_: None)
    plain = GroupIntegrals(density, names, index, points)
    np.testing.assert_allclose(quadrature.integrate(quick)[0], quadrature.integrate(plain)[0], atol=1e-7)


def test_the_incomplete_beta_function_equals_scipys_everywhere():
    rng, edges = np.random.default_rng(0), [0, 1, -1, 2, 5e-324, 1e-300, 1e300, np.inf, -np.inf, np.nan]
    a, b = np.exp(rng.uniform(-4, 7, (2, 40_000)))
    x = special.expit(rng.normal(size=len(a)) * rng.choice([0.1, 1, 5, 200], len(a)))
    for own in (a, b, x):
        own[rng.choice(len(own), 3000)] = rng.choice(edges, 3000)
    inputs = [pt.matrix(), pt.matrix(), pt.matrix()]
    arrays = [own.reshape(200, 200) for own in (a, b, x)]
    [found] = Program(inputs, [pt.betainc(*inputs)]).bind({})(*arrays)
    np.testing.assert_allclose(found, special.betainc(*arrays), rtol=1e-10)
