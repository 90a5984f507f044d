import numpy as np
import pytensor.tensor as pt
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tailwright.inference.internals.program import Program
from tailwright.models.parts.student_cdf import of_arrays, student_logcdf


@given(st.floats(np.log(0.25), np.log(1e6)))
def test_values_match_scipy_from_the_centre_to_the_far_tails(log_nu):
    z = np.sinh(np.linspace(-4.2, 4.2, 201))
    np.testing.assert_allclose(of_arrays(z, np.exp(log_nu)), stats.t.logcdf(z, np.exp(log_nu)), rtol=1e-7)


def test_extremes_and_bad_shapes():
    np.testing.assert_array_equal(
        of_arrays([-np.inf, np.inf, np.nan, 0], [3, 3, 3, -1]), [-np.inf, 0, np.nan, np.nan]
    )
    np.testing.assert_allclose(of_arrays(-1e100, 2.0), np.log(0.5e-200))


def test_gradients_match_differences_of_scipy():
    z, nu = pt.dvector(), pt.dvector()
    slopes = Program([z, nu], pt.grad(student_logcdf(z, nu).sum(), [z, nu])).bind({})
    z, nu = (own.ravel() for own in np.meshgrid([-30, -2.6, -2.3, -0.1, 1, 4.0], [1.1, 2.5, 9, 40.0]))
    by_z, by_nu = slopes(z, nu)
    np.testing.assert_allclose(by_z, np.exp(stats.t.logpdf(z, nu) - stats.t.logcdf(z, nu)), rtol=1e-9)
    expected = (stats.t.logcdf(z, nu + 1e-4) - stats.t.logcdf(z, nu - 1e-4)) / 2e-4
    np.testing.assert_allclose(by_nu, expected, rtol=1e-4, atol=1e-8)
