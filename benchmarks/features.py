"""Every public feature from Python and from the command line, on a usual input and one ten times as large.

Usage: python -m benchmarks.features [SUITE]...

A suite's steps run in order in a new process, and then again. With empty caches, everything is also compiled.
"""

import json
import os
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import tailwright as tw
from benchmarks.common import in_new_process, show, timed

type Steps = Iterator[tuple[str, Callable[[], object]]]
FORMULA, GIVEN = "cover ~ grass + altitude + (1 | plot)", ["born", "sex", "village"]
DATA = {
    "growth": lambda scale: tw.examples.ecoplates(scale),
    "river": lambda scale: tw.examples.river_samples(20 * scale),
    "proportions": lambda scale: tw.examples.plant_cover(20 * scale, 20, outliers=0.05),
    "custom": lambda scale: tw.examples.dose_responses(50 * scale),
    "sources": lambda scale: tw.examples.recall_survey(400 * scale),
    "redress": lambda scale: tw.examples.noisy_predictors(500 * scale),
}
COMMANDS = {
    "growth": ["--compare", "preservative", "--saturation", "2.4"],
    "river": [],
    "proportions": [FORMULA],
    "sources": ["--outcome", "fluency", "--source", "source", "--given", *GIVEN],
    "redress": ["y ~ x1 + x2", "--bound", "0.3"],
}


def of_a_fit(model, data, folder: Path) -> Steps:
    fit = yield "fit", lambda: shown(tw.fit(model, data, seed=1))
    yield "residuals", lambda: shown(fit.residuals())
    yield "dic", fit.dic
    yield "loo", fit.loo
    yield "predict", fit.predict
    yield "report", lambda: fit.report(folder / "report.html")
    yield "save, load", lambda: tw.load(fit.save(folder / "fit.nc"))
    yield "prior_sensitivity", fit.prior_sensitivity
    yield "prior_predictive", lambda: shown(tw.prior_predictive(model, data, seed=1))


def shown(result):
    repr(result)
    return result


def growth(file: Path, folder: Path) -> Steps:
    plates = yield "read_plates", lambda: tw.read_plates(file, saturation=2.4)
    curves = yield "subtract_controls", lambda: tw.subtract_controls(plates)
    batch = yield "fit_each", lambda: shown(tw.fit_each(tw.Gompertz(), curves, ["plate", "well"], seed=1))
    yield "status", batch.status
    yield "plate_indices", lambda: shown(tw.plate_indices(plates, seed=1))
    yield "contrast", lambda: shown(tw.contrast(batch, "preservative", data=curves, seed=1))
    yield "report", lambda: batch.report(folder / "report.html")
    yield "save, load", lambda: tw.load(batch.save(folder / "fits.nc"))


def river(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    yield from of_a_fit(tw.River(), data, folder)


def proportions(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    yield from of_a_fit(tw.Proportion(FORMULA), data, folder)


def custom(file: Path, folder: Path) -> Steps:
    from benchmarks.batch_scale import dose_response

    model, data = tw.Custom(dose_response), tw.read_table(file)
    batch = yield "fit_each", lambda: shown(tw.fit_each(model, data, "compound", seed=1))
    yield "predict", lambda: batch.predict({"dose": [0.1, 1, 10]})
    yield (
        "calibrate",
        lambda: shown(tw.calibrate(model, data[data["compound"] == "C1"], sets=len(batch), seed=1)),
    )


def sources(file: Path, folder: Path) -> Steps:
    data = tw.read_table(file)
    result = yield (
        "compare_sources",
        lambda: shown(tw.compare_sources(data, outcome="fluency", source="source", given=GIVEN, seed=1)),
    )
    yield "report, with refits", lambda: result.report(folder / "report.html")


def redress(file: Path, folder: Path) -> Steps:
    data = tw.read_table(file)
    result = yield "redress", lambda: shown(tw.redress("y ~ x1 + x2", data, bound=0.3, seed=1))
    yield (
        "correct_dilution",
        lambda: shown(tw.correct_dilution("y ~ x1 + x2", data, error_variance={"x1": 0.25}, seed=1)),
    )
    yield "report", lambda: result.report(folder / "report.html")


def run_steps(suite: str, file: str, passes: str) -> None:
    """In the new process: print each step's seconds in each pass, and the peak GB after its first."""
    figures: dict[str, list[float]] = {}
    for _ in range(int(passes)):
        steps, result = globals()[suite](Path(file), Path(file).parent), None
        while True:
            try:
                name, work = steps.send(result)
            except StopIteration:
                break
            seconds, result = timed(work)
            figures.setdefault(name, [resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6]).append(
                seconds
            )
    print(json.dumps(figures))


def measure(suite: str) -> list[dict]:
    rows: dict[str, dict] = {}
    for size, scale in (("empty caches", 1), ("usual", 1), ("×10", 10)):
        with tempfile.TemporaryDirectory() as folder:
            file, is_empty = Path(folder) / "data.csv", size == "empty caches"
            DATA[suite](scale).to_csv(file, index=False)
            caches = {
                "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
                "NUMBA_CACHE_DIR": f"{folder}/numba",
            }
            python = [
                "env",
                *(f"{name}={value}" for name, value in caches.items() if is_empty),
                sys.executable,
            ]
            printed = in_new_process(
                *python, "-m", "benchmarks.features", "--steps", suite, file, 2 - is_empty
            )[2]
            for name, (memory, first, *again) in json.loads(printed).items():
                own = (
                    {size: first}
                    if is_empty
                    else {f"{size}: first": first, f"{size}: again": again[0], f"{size}: GB": memory}
                )
                rows.setdefault(name, {}).update(own)
            if suite in COMMANDS and not is_empty:
                command = [
                    *python,
                    "-m",
                    "tailwright",
                    suite,
                    file,
                    *COMMANDS[suite],
                    "--out",
                    Path(folder) / "out",
                ]
                (first, memory, _), (again, *_) = in_new_process(*command), in_new_process(*command)
                rows.setdefault("command", {}).update(
                    {f"{size}: first": first, f"{size}: again": again, f"{size}: GB": memory}
                )
    return [{"suite": suite, "step": name, **own} for name, own in rows.items()]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--steps"]:
        run_steps(*sys.argv[2:])
    else:
        for suite in sys.argv[1:] or DATA:
            show(
                f"Seconds, and the main process's peak memory so far, on {os.cpu_count()} cores",
                measure(suite),
            )
