"""Each kind of op that the interpreter translates, and some that it cannot, on simulated data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.conditional.op import ifelse
from pytensor.scan import until

from .registry import example

X = np.linspace(0.1, 0.9, 12)


def observe(mean, truth, sigma=0.3):
    pm.Normal("y", mean, sigma, observed=np.random.default_rng(0).normal(truth, sigma, len(X)))


def simulated_levels():
    k = np.arange(12) % 2
    return pd.DataFrame({"k": k, "y": np.random.default_rng(0).normal(0.2 + 0.1 * k, 0.5)})


@example(table=simulated_levels)
def booleans_as_an_index(data):
    a, b, k = pm.Normal("a"), pm.Normal("b"), data["k"].astype("int64")
    level = pt.as_tensor([0.0, 0.1, 0.2, 0.3])
    pm.Normal("y", level[(a > 0) + ((b > 0) + k)], 0.5, observed=data["y"])


def simulated_negative_arguments():
    return pd.DataFrame({"x": X - 1, "y": np.random.default_rng(1).normal(1.5, 0.5, 12)})


@example(table=simulated_negative_arguments)
def gamma_of_negative_numbers(data):
    argument = pm.Beta("scale", 4, 2) * data["x"] - 0.05
    pm.Normal("y", pt.gammaln(argument) + 0.02 * pt.digamma(argument), 0.5, observed=data["y"])


@example()
def integers_and_logic():
    day = pm.Data("day", np.arange(-5, 7))
    effects = pm.Normal("effects", shape=3)
    is_special = ((day % 3 > 0) & ~(day > 3)) | ((day < 0) ^ pt.eq(day // 2, 1))
    rounded = pt.floor(day / 4) + pt.ceil(day / 5) + pt.round(day / 2) + pt.trunc(day / 3) + pt.sign(day)
    observe(effects[day % 2] * is_special + effects[2] * rounded / abs(day).max(), X)


@example()
def trigonometry():
    angle = pm.Beta("scale", 3, 3) * X
    circular = pt.sin(angle) + pt.cos(angle) + pt.tan(angle) + pt.arcsin(angle) - pt.arccos(angle)
    hyperbolic = pt.sinh(angle) - pt.cosh(angle) + pt.tanh(angle) + pt.arcsinh(angle) + pt.arctanh(angle)
    observe(circular + hyperbolic + pt.arctan2(angle, 2) + pt.arctan(angle) + pt.arccosh(2 + angle), 4 * X)


@example()
def exponentials_and_logarithms():
    z = pm.Normal("slope") * X
    links = pt.sigmoid(z) + pt.softplus(z) + pt.log1mexp(-1 - z**2) + pt.logaddexp(z, 0.3)
    observe(links + pt.expm1(z) + pt.exp2(z) + pt.log1p(z**2) + pt.log2(2 + z**2) + pt.log10(3 + z**2), 5 + X)


@example()
def special_functions():
    z = pm.LogNormal("scale", 0, 0.3) * X
    errors = pt.erf(z) - pt.erfc(z) + pt.erfcx(z) + pt.erfinv(z / (1 + z))
    observe(
        errors + pt.gammainc(2, z) + pt.betainc(2, 3, z / (1 + z)) + pt.i0(z) + pt.gamma(2 + z), 2 + 4 * X
    )


@example()
def kinks():
    z = pm.Normal("slope", 1, 0.5) * X
    pieces = pt.clip(z, 0.2, 0.7) + pt.maximum(z, 0.5) + pt.minimum(z, 0.3) + abs(z - 0.4)
    observe(pieces + pt.switch(z > 0.5, z - 0.5, 0), 1 + X)


@example()
def reductions():
    table = pm.Normal("table", [[0, 1, 2], [3, 4, 5]], 0.3)
    totals = [table.max(axis=0), table.min(axis=1), table.prod(axis=0) / 5, table.cumsum(axis=1)[1]]
    observe(pt.concatenate([*totals, [table.mean() + table.var() + pt.logsumexp(table)]]), 4, 3)


@example()
def rearrangements():
    values = pm.Normal("values", np.arange(6), 0.3)
    table = values.reshape((2, 3)).T[::-1]
    changed = table[[0, 0, 2], [1, 1, 0]].inc(values[:3])[1, 1].set(0.5)
    parts = [changed.ravel(), pt.sort(values[:2]), pt.repeat(values[5], 2), pt.tile(values[3:4], 2)]
    observe(pt.concatenate(parts), 3, 2)


@example()
def linear_algebra():
    entries = pm.Normal("entries", 0, 0.3, shape=(2, 2))
    matrix = entries @ entries.T + pt.eye(2)
    solved = pt.linalg.solve(matrix, np.stack([X, 1 - X]))
    observe(
        solved[0] + pt.log(pt.linalg.det(matrix)) + pt.linalg.inv(matrix)[0, 1] + pt.diag(entries).sum(), X
    )


@example()
def mask_of_unknown_length():
    """Its arrays differ in length from point to point, so they cannot be stacked."""
    excess = X - pm.Normal("threshold", 0.5, 0.2)
    observe(X * (excess[excess > 0] ** 2).sum(), X)


@example()
def lazy_branches():
    slope = pm.Normal("slope")
    observe(ifelse(slope > 0, slope * X, pt.tanh(slope) * X), 0.2 * X)


def simulated_line():
    return pd.DataFrame({"x": X, "y": np.random.default_rng(0).normal(1.2 * X, 0.3)})


@example(table=simulated_line)
def scan_until(data):
    """The number of steps differs from point to point."""
    target = pm.LogNormal("square", 0, 0.5)

    def newton_step(root, target):
        better = (root + target / root) / 2
        return better, until(abs(better - root) < 1e-9)

    roots = pytensor.scan(newton_step, None, [pt.ones(())], [target], n_steps=30, return_updates=False)
    pm.Normal("y", roots[-1] * data["x"], 0.3, observed=data["y"])


@example()
def tabulated_prior():
    grid = np.linspace(0, 3, 30)
    observe(pm.Interpolated("slope", grid, grid * (3 - grid) + 0.01) * X, X)
