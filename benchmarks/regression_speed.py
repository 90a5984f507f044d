"""Smallest ESS for each CPU second of sampling, against bambi, brms and PyMC by hand; and growth with the rows.

Usage: python -m benchmarks.regression_speed [peers] [by_hand] [scaling]   (by default, all three)
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, shared_file, show
from benchmarks.peers import regression_pymc
from benchmarks.regression_coverage import MODEL as FIVE_PROBLEMS
from tailwright.inference import nuts

SCRIPTS = Path(__file__).parent / "peers"
BAMBI = Path(os.environ.get("BAMBI_PYTHON", Path(__file__).parents[1] / ".peers/bambi/bin/python"))
SEEDS = (1, 2, 3)
MODELS = {
    "sleep": tw.Regression("Reaction ~ Days + (Days | Subject)"),
    "salamanders": tw.Regression("count ~ spp + mined + (1 | site)", "negative_binomial"),
    "viral_load": tw.Regression("log10(rna) ~ factor(month) + (1 | patient)"),
}
SCALING = """
import sys, time, tailwright as tw
series, family, is_serial = int(sys.argv[1]), sys.argv[2], sys.argv[3] == "True"
clean = {"censored": 0, "outliers": 0} if family == "normal" else {"censored": 0}
data = tw.examples.well_samples(series, 50, analytes=1, missing=0, duplicates=0, **clean)
options = {"time": "date", "within": "well"} if is_serial else {}
start = time.process_time()
fit = tw.fit(tw.Regression("log(result) ~ date + (1 | well)", family, **options), data, seed=1)
print(time.process_time() - start, fit.reliable)
"""


def ours(model, data) -> tuple[float, tw.Fit]:
    """The median rate over the seeds, with every attempt's sampling counted; and the last fit."""
    run_chains, seconds, rates = nuts.run_chains, [], []

    def timed(*arguments, **options):
        start = time.process_time()
        chains = run_chains(*arguments, **options)
        seconds.append(time.process_time() - start)
        return chains

    nuts.run_chains = timed
    try:
        for seed in SEEDS:
            seconds.clear()
            fit = tw.fit(model, data, seed=seed)
            draws = {name: own.to_numpy().reshape(4, -1) for name, own in fit.draws().items()}
            rates.append(fit.reliable * regression_pymc.smallest_ess(draws) / sum(seconds))
    finally:
        nuts.run_chains = run_chains
    return float(np.median(rates)), fit


def peer(program, script: str, name: str, path: Path) -> float:
    """NaN if it is not installed."""
    if not shutil.which(program):
        return np.nan
    command = map(str, [program, SCRIPTS / script, name, path, *SEEDS])
    lines = subprocess.run(list(command), check=True, capture_output=True, text=True).stdout.splitlines()
    results = np.array([line.split()[1:] for line in lines if line.startswith("result")], float)
    return float(np.median(results[:, 1] / results[:, 0]))


def peers() -> None:
    rows = []
    for name, model in MODELS.items():
        path = shared_file(f"regression/{name}.csv")
        row = {"data": name, "Tailwright": ours(model, tw.read_table(path))[0]}
        for title, program, script in (
            ("bambi", BAMBI, "regression_bambi.py"),
            ("brms", "Rscript", "regression_brms.R"),
        ):
            row[title] = peer(program, script, name, path)
            row[f"times {title}"] = row["Tailwright"] / row[title]
        rows.append(row)
    show("Smallest ESS a CPU second, with independent errors", rows)


def by_hand() -> None:
    rate, fit = ours(FIVE_PROBLEMS, tw.examples.well_samples())
    rows = [{"form": "Tailwright", "ESS / s": rate, "divergences": 0, "Tailwright's is, times": 1}]
    for form, centred in (("centred states", True), ("non-centred states", False)):
        draws, seconds, divergences = regression_pymc.run(
            FIVE_PROBLEMS, fit.case, fit.draws(), centred, 1000, 0.85
        )
        own = regression_pymc.smallest_ess(draws) / seconds
        rows.append(
            {"form": form, "ESS / s": own, "divergences": divergences, "Tailwright's is, times": rate / own}
        )
    show("All five problems, in 12 simulated wells", rows)


def scaling() -> None:
    rows = []
    for family, is_serial, most in (
        ("normal", True, 2000),
        ("student_t", False, 2000),
        ("student_t", True, 200),
    ):
        in_new_process(sys.executable, "-c", SCALING, 20, family, is_serial)  # to fill the caches
        for series in (count for count in (20, 200, 2000) if count <= most):
            _, gigabytes, printed = in_new_process(sys.executable, "-c", SCALING, series, family, is_serial)
            seconds, reliable = printed.split()
            row = {"family": family, "serial": is_serial, "rows": 50 * series, "CPU seconds": float(seconds)}
            rows.append(row | {"reliable": reliable, "GB": gigabytes})
    show("50 simulated dates a series", rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("peers", "by_hand", "scaling"):
        {"peers": peers, "by_hand": by_hand, "scaling": scaling}[part]()
