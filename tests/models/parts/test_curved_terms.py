"""Smooths, polynomials, seasons, transformations, and interactions without their main effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline

import tailwright as tw
from tailwright.models.parts.formulas.bases import Spline
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.transformation import Transformation

CELLS = pd.DataFrame(list(product("abc", "pq", [1.0, 2, 5])), columns=["a", "b", "x"]).astype(
    {"a": "category", "b": "category"}
)


@pytest.mark.parametrize(
    ("terms", "rank"), [("a:x + b:x", 5), ("a:b", 6), ("x + a:b:x", 7), ("a + a:b:x", 9)]
)
def test_interactions_without_main_effects_have_the_rank_that_r_finds(terms, rank):
    matrix, names = Encoder().matrix(parse_formula(terms).terms, CELLS)
    assert len(names) == np.linalg.matrix_rank(matrix) == rank


def test_a_smooths_coefficients_are_the_roughness_of_a_natural_spline():
    x = np.random.default_rng(0).gamma(2, 5, 200)
    spline = Spline.of(x, 8, "s(x)")
    columns, fine = spline.columns(x), np.linspace(x.min(), x.max(), 20_001)
    natural = CubicSpline(spline.knots, spline.columns(spline.knots), bc_type="natural")
    np.testing.assert_allclose(natural(x), columns, atol=1e-8)
    roughness = natural(fine, 2).T @ natural(fine, 2)
    np.testing.assert_allclose(roughness / roughness[0, 0], np.eye(6), atol=2e-3)
    np.testing.assert_allclose([columns.sum(axis=0), x @ columns], 0, atol=1e-7)
    assert (columns**2).sum(axis=1).mean() == pytest.approx(1)
    np.testing.assert_allclose(np.diff(spline.columns(x.max() + np.arange(3.0)), 2, axis=0), 0, atol=1e-8)


def test_poly_is_rs_and_waves_have_their_period():
    table, encoder = pd.DataFrame({"x": np.arange(1.0, 6)}), Encoder()
    terms = parse_formula("0 + poly(x, 2) + season(x, period=4) + sin(pi * x / 2)").terms
    matrix, names = encoder.matrix(terms, table)
    assert names[:3] == ["poly(x, 2)[1]", "poly(x, 2)[2]", "season(x, period=4)[cos]"]
    polynomials = [np.array([-2, -1, 0, 1, 2]) / np.sqrt(10), np.array([2, -1, -2, -1, 2]) / np.sqrt(14)]
    np.testing.assert_allclose(
        matrix.T, [*polynomials, [0, -1, 0, 1, 0], *[[1, 0, -1, 0, 1]] * 2], atol=1e-12
    )
    np.testing.assert_allclose(encoder.matrix(terms, table[3:4])[0], matrix[3:4])


@pytest.mark.parametrize(
    ("left", "is_log"),
    [
        ("log10(y)", True),
        ("log(y / 1000)", True),
        ("log1p(y)", False),
        ("sqrt(y + 3)", False),
        ("2 - 1 / y", False),
        ("-y^2", False),
    ],
)
def test_a_transformation_is_undone_and_has_its_slope(left, is_log):
    response, y = parse_formula(f"{left} ~ x").response, np.array([0.3, 2, 50])
    own = Transformation.of(response)
    modelled = Encoder().numbers(response, pd.DataFrame({"y": y}))
    np.testing.assert_allclose([own.forward(y), own.backward(modelled)], [modelled, y])
    slope = (own.forward(y + 1e-6) - own.forward(y - 1e-6)) / 2e-6
    np.testing.assert_allclose(own.log_slope(y), np.log(np.abs(slope)), atol=1e-6)
    assert (own.original.text, own.is_log, own.is_increasing) == ("y", is_log, slope[0] > 0)


def test_smooths_and_offsets_are_printed_with_their_straight_parts():
    formula = parse_formula("y ~ s(x, by=f, k=6) + offset(log(n)) + (1 | g)")
    assert str(formula) == "1 + f + f:x + s(x, by = f, k = 6) + offset(log(n)) + (1 | g)"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ s(x):f", "must stand by itself"),
        ("y ~ (s(x) | g)", "must stand by itself"),
        ("y ~ x - offset(z)", "must stand by itself"),
        ("y ~ s(x, z)", "takes one variable"),
        ("y ~ s(x, k=2)", "from 4 to 100"),
        ("y ~ s(x) + s(x, by=f)", "two smooths"),
        ("y ~ poly(x)", "degree of poly"),
        ("y ~ log(poly(x, 2))", "part of a calculation"),
        ("cbind(k) ~ x", "successes and the failures"),
    ],
)
def test_bad_terms_say_why(formula, message):
    with pytest.raises(tw.DataError, match=message):
        tw.Regression(formula)


def test_other_models_refuse_a_smooth_rather_than_ignore_it():
    with pytest.raises(tw.DataError, match="takes no s"):
        tw.redress("y ~ s(x)", CELLS.assign(y=1.0), bound=0.3)
    with pytest.raises(ValueError, match="only predictors"):
        tw.River(removal="s(flow)")
