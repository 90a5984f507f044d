"""Each test runs on every model. Only the pairs that it lists as `quick` run without `-m zoo`."""

import pytest

from . import ZOO


def pytest_addoption(parser):
    parser.addoption("--model", action="append", help="a model of the zoo to run; by default, all")


def pytest_generate_tests(metafunc):
    if "example" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("quick")
        quick = marker.args if marker else ()
        chosen = metafunc.config.getoption("model", None) or ZOO
        assert {*quick, *chosen} <= set(ZOO)
        names = [pytest.param(name, marks=() if name in quick else pytest.mark.zoo) for name in chosen]
        metafunc.parametrize("example", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def example(request):
    with ZOO[request.param].precision():
        yield ZOO[request.param]
