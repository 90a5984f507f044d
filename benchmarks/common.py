"""What the benchmarks and calibration studies share."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import tailwright as tw

SHARED = Path(__file__).parents[2] / "shared" / "data"
CONTROLS = "A1,A5,A9"


def shared_file(name: str) -> Path:
    if not (SHARED / name).exists():
        print(f"Skipped: this study needs the public data file ../shared/data/{name}.")
        sys.exit(0)
    return SHARED / name


def two_plates(*names: str) -> pd.DataFrame:
    """The raw readings of two plates of Miki et al. (2018), by default N1 and T1."""
    table = tw.read_table(shared_file("growth/tidy_ecoplate_miki.csv"))
    return table[table["plate"].isin(names or ["N1", "T1"])]


def the_558_curves() -> pd.DataFrame:
    """All six plates."""
    table = tw.read_table(shared_file("growth/tidy_ecoplate_miki.csv"))
    return tw.subtract_controls(table, CONTROLS, time="time_h", response="od")


def distance(fit: tw.Fit, reference: tw.Fit) -> float:
    """The furthest that any quantity's 5%, 50% or 95% point lies from its level, in the reference's probability."""
    levels, ours, theirs = np.array([0.05, 0.5, 0.95]), fit.draws().dropna(axis=1), reference.draws()
    worst = 0.0
    for name in ours:
        points, ordered = np.quantile(ours[name], levels, method="nearest"), np.sort(theirs[name])
        # A lag of zero is a point mass, which spans a range of levels.
        below, up_to = (np.searchsorted(ordered, points, side) / len(ordered) for side in ("left", "right"))
        worst = max(worst, np.maximum(below - levels, levels - up_to).max())
    return worst


def the_186_curves(*plates: str) -> pd.DataFrame:
    return tw.subtract_controls(two_plates(*plates), CONTROLS, time="time_h", response="od")


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def show(title: str, rows: Any) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.4g}'.format)}", flush=True)


def in_new_process(*command: object) -> tuple[float, float, str]:
    """The seconds that a command takes, the peak GB of its main process, and what it prints."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, printed


def peak_memory(work):
    """The result of `work`, and the most GB that this process and its workers held together."""
    peak, done, this = [0], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.5):
            peak.append(sum(process.memory_info().rss for process in (this, *this.children(recursive=True))))

    threading.Thread(target=watch, daemon=True).start()
    result = work()
    done.set()
    return result, max(peak) / 1e9
