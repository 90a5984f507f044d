"""The time to read each public export against that of fitting a plate; with `fit`, how their curves fit."""

import sys
from functools import partial

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, shared_file, show, timed

EXPORTS: dict[str, dict] = {
    "ecoplate_miki": {"layout": "ecoplate"},
    "ecoplate_roger": {"layout": "ecoplate"},
    "ecoplate_gen5_endpoint": {"layout": "ecoplate"},
    "amiga_biolog_pm": {"interval": "10min"},
    "gen5_gcplyr": {},
    "gen5_qurve": {"channel": "630"},
    "gen5_allotropy": {},
    "spectramax": {},
    "tecan_curveball": {"channel": "OD"},
    "bmg_clariostar": {},
    "bioscreen": {},
    "omnilog_opm": {},
    "growthrates": {"time_unit": "h"},
}
WITHOUT_CURVES = ("gen5_allotropy", "spectramax")
REPEATS = 3
READ = """
import time
from tailwright import read_plates
start = time.perf_counter()
frame = read_plates({path!r}, **{options!r})
print(time.perf_counter() - start, len(frame))
"""
FIT = """
import pandas as pd, tailwright as tw
plate = pd.read_csv({path!r}).query("plate == 'N1'")
tw.fit_each(tw.Gompertz("time_h", "od"), plate, "well", seed=1).summary()
"""


def printed_by(code: str) -> str:
    return in_new_process(sys.executable, "-c", code)[2]


def speed() -> None:
    fit = partial(printed_by, FIT.format(path=str(shared_file("growth/tidy_ecoplate_miki.csv"))))
    fitting = np.median([timed(fit)[0] for _ in range(REPEATS)])
    importing = timed(partial(printed_by, "from tailwright import read_plates"))[0]
    rows = []
    for name, options in EXPORTS.items():
        code = READ.format(path=str(shared_file(f"growth/{name}")), options=options)
        seconds, readings = np.median(
            [[*map(float, printed_by(code).split())] for _ in range(REPEATS)], axis=0
        )
        rows.append(
            {"export": name, "readings": int(readings), "seconds": seconds, "share": seconds / fitting}
        )
    show(
        f"The first call in a new process, against {fitting:.2f} s to fit 96 wells from a new process. "
        f"Starting Python and importing the reader, pandas included, takes {importing:.2f} s",
        rows,
    )


def fits(names: list[str]) -> None:
    for name in names:
        frame = tw.read_plates(shared_file(f"growth/{name}"), **EXPORTS[name])
        frame = tw.subtract_controls(frame) if "control" in frame else frame.assign(signal=frame["reading"])
        try:
            batch = tw.fit_each(tw.Gompertz("hours", "signal"), frame, ["plate", "well"], seed=1)
        except tw.DataError as error:
            print(f"{name}: {error}", flush=True)
            continue
        status = batch.status()
        print(
            f"{name}: {len(batch.fits)} of {len(status)} fitted, {status['reliable'].sum()} reliable",
            flush=True,
        )
        for note, count in status["note"][~status["reliable"]].str[:70].value_counts().head(3).items():
            print(f"    {count}: {note}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["fit"]:
        fits(sys.argv[2:] or [name for name in EXPORTS if name not in WITHOUT_CURVES])
    else:
        speed()
