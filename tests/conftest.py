import io
import signal
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from tailwright.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
# A shell's background job ignores Ctrl-C, which some tests send.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data files, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data files are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def curve():
    """A maker of simulated curves: height 1.5, lag 20 and rate 0.12 unless told otherwise."""

    def make(reads=30, *, height=1.5, lag=20.0, rate=0.12, noise=0.02, end=96.0, seed=0):
        hours = np.linspace(0, end, reads)
        signal = height * np.exp(-np.exp(1 - rate * (hours - lag)))
        return pd.DataFrame(
            {"hours": hours, "signal": signal + np.random.default_rng(seed).normal(0, noise, reads)}
        )

    return make


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder that `tailwright demo` wrote, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    with redirect_stdout(io.StringIO()) as printed:
        assert main(["demo", "--out", str(folder), "--save"]) == 0
    return folder, printed.getvalue()
