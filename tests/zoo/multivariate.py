"""Gaussian processes, covariance matrices, simplexes and mixtures, on simulated data."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from .registry import example

PLACES = np.linspace(0, 5, 12)[:, None]


def simulated_wave(seed):
    return np.random.default_rng(seed).normal(np.sin(PLACES[:, 0]), 0.3)


def simulated_vectors(seed, count=20):
    covariance = [[1, 0.5, 0.2], [0.5, 1, -0.3], [0.2, -0.3, 1]]
    return np.random.default_rng(seed).normal(size=(count, 3)) @ np.linalg.cholesky(covariance).T


@example()
def gp_marginal_matern():
    kernel = pm.LogNormal("amplitude", 0, 0.4) ** 2 * pm.gp.cov.Matern52(1, ls=pm.Gamma("length", 6, 4))
    noise = pm.LogNormal("noise", -1, 0.4)
    pm.gp.Marginal(cov_func=kernel).marginal_likelihood("y", PLACES, simulated_wave(1), noise)


@example()
def gp_latent_classifier():
    kernel = pm.gp.cov.Matern32(1, ls=pm.Gamma("length", 6, 4))
    f = pm.gp.Latent(cov_func=kernel).prior("f", PLACES[::2])
    pm.Binomial("y", 5, logit_p=f, observed=[2, 4, 5, 3, 1, 0])


@example()
def gp_hilbert_space():
    kernel = pm.gp.cov.ExpQuad(1, ls=pm.Gamma("length", 20, 15))
    f = pm.gp.HSGP(m=[6], c=1.8, cov_func=kernel).prior("f", PLACES)
    pm.Normal("y", f, 0.4, observed=simulated_wave(2))


@example()
def lkj_covariance():
    factor, _, _ = pm.LKJCholeskyCov("factor", n=3, eta=2, sd_dist=pm.Exponential.dist(1, shape=3))
    pm.MvNormal("y", pm.Normal("mean", shape=3), chol=factor, observed=simulated_vectors(3))


@example()
def lkj_correlation():
    factor = pm.LKJCorr("factor", n=3, eta=2)
    pm.MvNormal("y", np.zeros(3), chol=factor, observed=simulated_vectors(4))


@example()
def multivariate_student_t():
    correlation = pm.Uniform("correlation", -1, 1)
    scale = pt.stack([[1.0, correlation], [correlation, 1.0]])
    nu, mean = pm.Gamma("nu", 4, 0.5), pm.Normal("mean", shape=2)
    pm.MvStudentT("y", nu, mu=mean, scale=scale, observed=simulated_vectors(5)[:, :2])


@example()
def dirichlet_multinomial():
    counts = np.random.default_rng(6).multinomial(20, [0.5, 0.3, 0.2], size=8)
    concentration = pm.LogNormal("concentration", 2, 0.7) * pm.Dirichlet("shares", np.ones(3))
    pm.DirichletMultinomial("y", 20, concentration, observed=counts)


@example()
def zero_sum_table():
    y = np.random.default_rng(7).normal([[1, 0, -1, 0], [0, 1, 0, -1], [-1, -1, 1, 1]], 0.5)
    interaction = pm.ZeroSumNormal("interaction", n_zerosum_axes=2, shape=(3, 4))
    pm.Normal("y", pm.Normal("mean") + interaction, 0.5, observed=y)


@example()
def areas_on_a_ring():
    neighbours = np.roll(np.eye(6, dtype=int), 1, axis=0) + np.roll(np.eye(6, dtype=int), -1, axis=0)
    effect = pm.CAR("effect", np.zeros(6), neighbours, alpha=pm.Beta("dependence", 3, 3), tau=2.0)
    pm.Poisson("y", 8 * pt.exp(effect), observed=[5, 9, 14, 11, 6, 4])


@example()
def mixture_of_unlike_parts():
    rng = np.random.default_rng(8)
    y = np.r_[rng.normal(1, 0.5, 24), rng.standard_t(3, 6) * 4]
    parts = [pm.Normal.dist(pm.Normal("centre", 1, 1), 0.5), pm.StudentT.dist(3, mu=0, sigma=4)]
    pm.Mixture("y", pm.Dirichlet("weights", [4.0, 2.0]), parts, observed=y)


@example()
def zero_inflated_counts():
    rng = np.random.default_rng(9)
    y = rng.poisson(4, 40) * (rng.random(40) < 0.7)
    pm.ZeroInflatedPoisson("y", pm.Beta("present", 2, 2), pm.Gamma("mean", 2, 0.5), observed=y)


@example()
def hurdle_gamma():
    rng = np.random.default_rng(10)
    y = rng.gamma(3, 0.5, 30) * (rng.random(30) < 0.6)
    shape, rate = pm.LogNormal("shape", 1, 0.5), pm.LogNormal("rate", 0.5, 0.5)
    pm.HurdleGamma("y", pm.Beta("present", 2, 2), shape, rate, observed=y)
