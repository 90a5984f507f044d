"""The quadrature and its finite differences against closed forms."""

from dataclasses import dataclass

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailwright.diagnostics import quadrature
from tailwright.finite_differences import local_quadratic


@dataclass
class Gaussian:
    """y[group] = design[group] @ effects + noise of each draw's SD, with standard normal effects."""

    y: np.ndarray
    design: np.ndarray
    sds: np.ndarray
    reach: float = 10.0

    def __post_init__(self):
        groups, rows, size = self.design.shape
        self.start, self.rows = np.zeros((groups, len(self.sds), size)), np.full(groups, rows)
        self.scale = np.tile(np.eye(size), (groups, 1, 1))

    def select(self, groups):
        def integrand(draws, effects):
            means = np.einsum("grq,gndq->gndr", self.design[groups], effects)
            rows = stats.norm.logpdf(self.y[groups, None, None], means, self.sds[draws, None])
            return rows.sum(axis=-1) + stats.norm.logpdf(effects).sum(axis=-1)

        return lambda draws: lambda effects: integrand(draws, effects)


@given(st.integers(0, 2**32), st.sampled_from([1, 1, 2]), st.floats(0.05, 3))
def test_quadrature_matches_the_gaussian_closed_form(seed, size, noise):
    rng = np.random.default_rng(seed)
    design, sds = rng.normal(size=(3, 6, size)), noise * np.array([0.8, 1.3])
    y = (design @ rng.normal(size=(3, size, 1)))[..., 0] + rng.normal(0, noise, (3, 6))
    exact = [
        [
            stats.multivariate_normal(cov=z @ z.T + sd**2 * np.eye(6)).logpdf(own)
            for own, z in zip(y, design, strict=True)
        ]
        for sd in sds
    ]
    values, error = quadrature.integrate(Gaussian(y, design, sds))
    np.testing.assert_allclose(values, exact, atol=1e-6)
    assert error < 1e-4


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([0.05, 1.0]))
def test_finite_differences_recover_several_quadratics_at_once(seed, size, step):
    rng = np.random.default_rng(seed)
    heights, slopes, halves = rng.normal(size=3), rng.normal(size=(3, size)), rng.normal(size=(3, size, size))

    def quadratics(x):
        return heights[:, None] + slopes @ x.T + np.einsum("pi,fij,pj->fp", x, halves, x)

    expected = heights, 2 * step * slopes, halves + halves.mT
    for found, own in zip(local_quadratic(quadratics, size, step), expected, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-9)
