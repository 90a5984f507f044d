"""Each test runs on every model. Only the pairs that it lists as `quick` run without `-m zoo`."""

import pytest

from . import ZOO


def pytest_generate_tests(metafunc):
    if "example" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("quick")
        quick = marker.args if marker else ()
        assert set(quick) <= set(ZOO)
        names = [pytest.param(name, marks=() if name in quick else pytest.mark.zoo) for name in ZOO]
        metafunc.parametrize("example", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def example(request):
    with ZOO[request.param].precision():
        yield ZOO[request.param]
