"""Random formulas give the design matrices that formulaic gives."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st

from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import parse_formula

VARIABLES = ["g", "h", "C(n)", "x", "log(u)", "scale(v)", "center(w)", "I(z**2 / 3)"]


def table(copies, seed):
    """Every combination of the factors' levels, with random numbers beside it."""
    frame = pd.DataFrame(list(product("abc", "pq", [2.0, 10.0])) * copies, columns=["g", "h", "n"])
    numbers = np.random.default_rng(seed).uniform(0.5, 3, (5, len(frame)))
    return frame.astype({"g": "category", "h": "category"}).assign(**dict(zip("xuvwz", numbers, strict=True)))


FITTED, NEW = table(40, seed=0), table(1, seed=1)[:5]


def formulas(*forms):
    def combine(inner):
        return st.builds(str.format, st.sampled_from(forms), inner, inner)

    terms = st.recursive(st.sampled_from(VARIABLES), combine, max_leaves=5)
    return st.builds(str.format, st.sampled_from(["{}", "0 + {}", "{} - 1"]), terms)


def by_name(matrix, names):
    """Keyed by the set of variables and levels, since the two spell and order a term's variables differently."""
    spelt = (
        re.sub(r"C\(n\)|(?<=\[)T\.|\.0(?=])| ", lambda m: "n" if m[0] == "C(n)" else "", n) for n in names
    )
    keys = [frozenset(name.replace("**", "^").split(":")) for name in spelt]
    return dict(zip(keys, np.asarray(matrix, dtype=float).T, strict=True))


@pytest.mark.slow
@settings(max_examples=150)
@given(formulas("({} + {})", "({} * {})", "({} + {})^2"))
def test_formulas_with_their_main_effects_give_the_same_columns_at_fitted_and_new_rows(text):
    encoder, terms = Encoder(), parse_formula(text).terms
    spec = model_matrix(text, FITTED).model_spec
    for rows in (FITTED, NEW):
        expected = spec.get_model_matrix(rows)
        ours, theirs = by_name(*encoder.matrix(terms, rows)), by_name(expected, expected.columns)
        assert ours.keys() == theirs.keys()
        np.testing.assert_allclose([ours[key] for key in theirs], list(theirs.values()), atol=1e-12)


@settings(max_examples=150)
@given(formulas("({} + {})", "({} * {})", "({} : {})", "({} / {})", "({} + {})^2"))
def test_any_formula_spans_the_same_space(text):
    """Without its main effects, an interaction has several codings. Ours is R's, and formulaic's is patsy's."""
    ours, _ = Encoder().matrix(parse_formula(text).terms, FITTED)
    theirs = model_matrix(text, FITTED).to_numpy(dtype=float)
    assert len({np.linalg.matrix_rank(own) for own in (ours, theirs, np.hstack([ours, theirs]))}) == 1
