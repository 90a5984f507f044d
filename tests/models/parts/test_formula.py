import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tailwright as tw
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import parse_formula

TABLE = pd.DataFrame(
    {
        "x": [1.0, 2, 4, 8],
        "n": [10.0, 9, 10, 9],
        "g": pd.Categorical(list("abca")),
        "h": pd.Categorical(list("uvvu")),
    }
)


@pytest.mark.parametrize(
    ("formula", "expanded"),
    [
        ("y ~ a*b", "1 + a + b + a:b"),
        ("y ~ a:b*c - c", "1 + a:b + a:b:c"),
        ("y ~ (a + b + c)^2 - 1", "0 + a + b + c + a:b + a:c + b:c"),
        ("y ~ 0 + a/b", "0 + a + a:b"),
        ("y ~ x + (x | g)", "1 + x + (1 + x | g)"),
        ("y ~ (1 + x || g)", "1 + (1 | g) + (0 + x | g)"),
        ("y ~ (1|site/plot) + (1|year)", "1 + (1 | site) + (1 | site:plot) + (1 | year)"),
        ("yield ~ class + soil depth + `N (mg/L)` + a.b", "1 + class + soil depth + N (mg/L) + a.b"),
        ("y ~ I(x**2) + np.log(x + 1) + I(x^-0.5)", "1 + I(x^2) + np.log(x + 1) + I(x^-0.5)"),
    ],
)
def test_formulas_expand_as_in_lme4(formula, expanded):
    assert str(parse_formula(formula)) == expanded


@pytest.mark.parametrize(
    ("terms", "columns"),
    [
        ("g", {"Intercept": [1, 1, 1, 1], "g[b]": [0, 1, 0, 0], "g[c]": [0, 0, 1, 0]}),
        ("0 + h + factor(n)", {"h[u]": [1, 0, 0, 1], "h[v]": [0, 1, 1, 0], "n[10]": [1, 0, 1, 0]}),
        ("0 + x + h:x", {"x": [1, 2, 4, 8], "h[v]:x": [0, 2, 4, 0]}),
        ("0 + h:x", {"h[u]:x": [1, 0, 0, 8], "h[v]:x": [0, 2, 4, 0]}),
        ("factor(h, ref='v')", {"Intercept": [1, 1, 1, 1], "h[u]": [1, 0, 0, 1]}),
        ("0 + log2(x) + I(-x^2 / 2)", {"log2(x)": [0, 1, 2, 3], "I(-x^2 / 2)": [-0.5, -2, -8, -32]}),
    ],
)
def test_design_matrices(terms, columns):
    matrix, names = Encoder().matrix(parse_formula(terms).terms, TABLE)
    assert dict(zip(names, matrix.T.tolist(), strict=True)) == columns


def test_new_rows_reuse_the_fitted_levels_and_centres():
    encoder, terms = Encoder(), parse_formula("scale(x) * g").terms
    whole, _ = encoder.matrix(terms, TABLE)
    np.testing.assert_allclose(whole[:, 1], (TABLE["x"] - 3.75) / TABLE["x"].std())
    np.testing.assert_array_equal(
        encoder.matrix(terms, TABLE[2:3].assign(g=pd.Categorical(["c"])))[0], whole[2:3]
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ open('x')", r"calls open\(\), and only these are allowed"),
        ("y ~ log(eval(x))", r"calls eval\(\)"),
        ("y ~ cover (%)", "backticks"),
        ("y ~ x^2", r"inside I\(\)"),
        ("y ~ x | z", "inside parentheses"),
        ("y ~ x-z", "subtracts z"),
        ("factor(y) ~ x", "not a factor"),
        ("y ~ x +", "Cannot read"),
        ("y ~ x:(1|g)", "Cannot read"),
        ("~ x", "needs a response"),
        ("y ~ (x|g) + (1|g)", "appears twice"),
        ("y ~ a*b*c*d*e*f*g*h*i*j*k", "more than 500 terms"),
    ],
)
def test_bad_formulas_say_why(formula, message):
    with pytest.raises(tw.DataError, match=message):
        tw.Proportion(formula)


@given(
    st.lists(st.sampled_from([*"xg01+-*/:^|(),=`'~. ", "||", "log(", "factor(", "^2"]), max_size=10).map(
        "".join
    )
)
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        formula = parse_formula(f"y ~ {text}")
    except tw.DataError as error:
        assert str(error)
    else:
        assert formula.terms
