"""The default residual tests against DHARMa's, and their time and memory at 100,000 rows. Needs Rscript on the path."""

import os
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import show
from benchmarks.proportion_speed import SCRIPTS, output

ROWS, SIMULATIONS = 10_000, 250
LARGE = """
import resource, time, numpy as np, tailwright as tw
table = np.random.default_rng(0).normal(size=(100_000, 251))
start = time.process_time()
tw.residuals(table[:, 0], table[:, 1:]).tests()
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def main(runs: int = 3) -> None:
    rng = np.random.default_rng(0)
    table = rng.normal(size=(ROWS, 1)) + rng.normal(size=(ROWS, 1 + SIMULATIONS))
    observed, simulated = table[:, 0].copy(), table[:, 1:].copy()
    ours = np.median(
        timeit.repeat(
            lambda: tw.residuals(observed, simulated).tests(), timer=time.process_time, repeat=11, number=1
        )
    )
    with tempfile.TemporaryDirectory() as folder:
        table.tofile(path := Path(folder) / "table.bin")
        lines = output("Rscript", SCRIPTS / "residuals_dharma.R", path, ROWS, runs)
    results = [line.split()[1:] for line in lines if line.startswith("result")]
    making, basic, quantiles = np.median(np.array([result[:3] for result in results], dtype=float), axis=0)
    peer = f"DHARMa {results[0][3]}"
    seconds = {
        "Tailwright: residuals and all default tests": ours,
        f"{peer}: residuals, uniformity, dispersion, outliers, quantiles": making + basic + quantiles,
        f"{peer}: the same without quantiles": making + basic,
    }
    show(
        f"{ROWS:,} rows × {SIMULATIONS} simulations, on {os.cpu_count()} cores with load {os.getloadavg()[0]:.1f}",
        [{"": name, "CPU seconds": value, "× Tailwright's": value / ours} for name, value in seconds.items()],
    )
    large = map(float, output(sys.executable, "-c", LARGE)[-1].split())
    show(
        f"100,000 rows × {SIMULATIONS} simulations",
        [dict(zip(["CPU seconds", "peak GB"], large, strict=True))],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
