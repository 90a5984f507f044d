"""The alcohol model against bambi and brms, and time and memory as the rows grow."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import shared_file, show

SCRIPTS, PEERS = Path(__file__).parent / "peers", Path(__file__).parents[1] / ".peers"
SEEDS = ["1", "2", "3"]
SCALING = """
import resource, sys, time, tailwright as tw
data = tw.examples.plant_cover(int(sys.argv[1]), 50, outliers=0.05)
start = time.perf_counter()
fit = tw.fit(tw.Proportion("cover ~ grass + altitude + (1 | plot)"), data, seed=1)
repr(fit)
print(time.perf_counter() - start, sum(a.seconds for a in fit.attempts), int(fit.reliable),
      resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def output(*command: object) -> list[str]:
    return subprocess.run(
        list(map(str, command)), check=True, capture_output=True, text=True
    ).stdout.splitlines()


def from_new_process(python: object, script: str, data: Path) -> np.ndarray:
    """Rows of (seconds to a checked answer, sampling seconds, ESS, R-hat), after one run to warm the caches."""
    rows = []
    for seed in ["0", *SEEDS]:
        start = time.time()
        finished, *rest = map(float, output(python, SCRIPTS / script, data, seed)[-1].split())
        rows.append([finished - start, *rest])
    return np.array(rows[1:])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder) / "alcohol.csv"
        pd.read_csv(shared_file("proportions/alcohol_use.csv")).query("Percentage > 0").to_csv(
            data, index=False
        )
        runs = {
            "Tailwright": from_new_process(sys.executable, "alcohol_tailwright.py", data),
            "bambi": from_new_process(PEERS / "bambi/bin/python", "alcohol_bambi.py", data),
        }
        lines = output("Rscript", SCRIPTS / "alcohol_brms.R", data, *SEEDS[:2])
        runs["brms"] = np.array(
            [[np.nan, *map(float, line.split()[1:])] for line in lines if line.startswith("result")]
        )
    rates = {name: np.median(rows[:, 2] / rows[:, 1]) for name, rows in runs.items()}
    names = ["new process, s", "sampling, s", "smallest ESS", "R-hat"]
    rows = [
        {"": name, **dict(zip(names, np.median(runs[name], axis=0), strict=True)), "ESS / s": rate}
        | {"Tailwright's is, times": rates["Tailwright"] / rate}
        for name, rate in rates.items()
    ]
    show(f"Beta mixed model, 1,288 rows, on {os.cpu_count()} cores", rows)

    rows = []
    for groups in (20, 200, 2000):
        seconds, sampling, reliable, memory = map(
            float, output(sys.executable, "-c", SCALING, groups)[-1].split()
        )
        rows.append(
            {
                "rows": 50 * groups,
                "seconds": seconds,
                "sampling": sampling,
                "reliable": bool(reliable),
                "GB": memory,
            }
        )
    show("Johnson-t, 50 simulated rows a group", rows)


if __name__ == "__main__":
    main()
