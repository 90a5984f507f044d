"""Every public feature from Python, a notebook and the command line, on a usual input and one ten times as large.

Usage: python -m benchmarks.features [SUITE]...

A suite's steps run in order in a new process, and then again. With empty caches, everything is also compiled.
"""

import json
import os
import resource
import sys
import tempfile
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tailwright as tw
from benchmarks.common import in_new_process, show, timed

type Steps = Generator[tuple[str, Callable[[], object]], Any, Any]
FORMULA, GIVEN = "cover ~ grass + altitude + (1 | plot)", ["born", "sex", "village"]
TREND = "log(result) ~ date + (1 | well)"
DATA = {
    "curve": lambda scale: tw.examples.growth_curves(reads=30 * scale),
    "growth": lambda scale: tw.examples.ecoplates(scale),
    "river": lambda scale: tw.examples.river_samples(20 * scale),
    "proportions": lambda scale: tw.examples.plant_cover(20 * scale, 20, outliers=0.05),
    "regression": lambda scale: tw.examples.well_samples(6 * scale, 16, analytes=1),
    "custom": lambda scale: tw.examples.dose_responses(50 * scale),
    "pymc": lambda scale: tw.examples.noisy_predictors(200 * scale),
    "sources": lambda scale: tw.examples.recall_survey(400 * scale),
    "redress": lambda scale: tw.examples.noisy_predictors(500 * scale),
}
COMMANDS = {
    "growth": ["--compare", "preservative", "--saturation", "2.4"],
    "river": [],
    "proportions": [FORMULA],
    "regression": [TREND, "--time", "date", "--within", "well"],
    "sources": ["--outcome", "fluency", "--source", "source", "--given", *GIVEN],
    "redress": ["y ~ x1 + x2", "--bound", "0.3"],
}


def of_a_fit(model, data, folder: Path) -> Steps:
    fit = yield "fit", lambda: shown(tw.fit(model, data, seed=1))
    yield "residuals", lambda: shown(fit.residuals())
    yield "dic", fit.dic
    yield "loo", fit.loo
    yield "waic", fit.waic
    yield "compare", lambda: shown(tw.compare({"one": fit, "the same": fit}))
    yield "predict", fit.predict
    yield "predict_observation", fit.predict_observation
    yield "trace", lambda: fit.trace
    yield "report", lambda: fit.report(folder / "report.html")
    yield "save, load", lambda: tw.load(fit.save(folder / "fit.nc"))
    yield "prior_sensitivity", fit.prior_sensitivity
    yield "prior_predictive", lambda: shown(tw.prior_predictive(model, data, seed=1))
    return fit


def shown(result):
    repr(result)
    return result


def curve(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    yield from of_a_fit(tw.Gompertz(), data, folder)
    for method in ("nuts", "advi"):
        yield f"fit, {method}", partial(tw.fit, tw.Gompertz(), data, method=method, seed=1)
    for model in (tw.Logistic, tw.Richards):
        yield f"fit, {model.__name__}", partial(tw.fit, model(), data, seed=1)


def growth(file: Path, folder: Path) -> Steps:
    plates = yield "read_plates", lambda: tw.read_plates(file, saturation=2.4)
    curves = yield "subtract_controls", lambda: tw.subtract_controls(plates)
    batch = yield "fit_each", lambda: shown(tw.fit_each(tw.Gompertz(), curves, ["plate", "well"], seed=1))
    yield "status", batch.status
    yield "curves, time_to, areas", lambda: (batch.curves(), batch.time_to(0.2), batch.areas())
    yield "plate_indices", lambda: shown(tw.plate_indices(plates, seed=1))
    yield "contrast", lambda: shown(tw.contrast(batch, "preservative", data=curves, seed=1))
    yield "conditions", lambda: shown(tw.conditions(batch, "preservative", data=curves, seed=1))
    yield "report", lambda: batch.report(folder / "report.html")
    yield "save, load", lambda: tw.load(batch.save(folder / "fits.nc"))


def river(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    copy = file.with_name("outflow.csv")
    copy.write_bytes(file.read_bytes())
    yield "read_sides", lambda: tw.read_sides(file, copy)
    fit = yield from of_a_fit(tw.River(), data, folder)
    yield "chance_of_exceeding", lambda: fit.chance_of_exceeding(5)


def proportions(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    fit = yield from of_a_fit(tw.Proportion(FORMULA), data, folder)
    yield "effects, groups", lambda: (fit.effects(quantile=0.9), fit.groups())
    simulated = np.random.default_rng(0).permuted(np.tile(data["cover"], (250, 1)), axis=1).T
    yield "tw.residuals", lambda: shown(tw.residuals(data["cover"], simulated))
    yield "fit, another structure", partial(tw.fit, tw.Proportion("cover ~ grass + (1 | plot)"), data, seed=1)


def regression(file: Path, folder: Path) -> Steps:
    data = yield "read_table", lambda: tw.read_table(file)
    fit = yield from of_a_fit(tw.Regression(TREND, time="date", within="well"), data, folder)
    yield "effects", fit.effects
    yield "to_arviz", fit.to_arviz
    yield "plot_predictive", fit.plot_predictive


def custom(file: Path, folder: Path) -> Steps:
    from benchmarks.batch_scale import dose_response

    model, data = tw.Custom(dose_response), tw.read_table(file)
    batch = yield "fit_each", lambda: shown(tw.fit_each(model, data, "compound", seed=1))
    yield "predict", lambda: batch.predict({"dose": [0.1, 1, 10]})
    yield (
        "calibrate",
        lambda: shown(tw.calibrate(model, data[data["compound"] == "C1"], sets=len(batch), seed=1)),
    )


def pymc(file: Path, folder: Path) -> Steps:
    import pymc as pm

    data = tw.read_table(file)
    with pm.Model() as model:
        mean = pm.Normal("level", 0, 5) + data[["x1", "x2"]].to_numpy() @ pm.Normal("slopes", 0, 2, shape=2)
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=data["y"])
    fit = yield "fit", lambda: shown(tw.fit(model, seed=1))
    yield "residuals", lambda: shown(fit.residuals())
    yield "loo", fit.loo
    yield "fit, nuts", lambda: tw.fit(model, method="nuts", seed=1)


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
    yield "RedressRegressor", lambda: tw.RedressRegressor().fit(data[["x1", "x2"]], data["y"])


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


def cache_settings(caches: Path | None) -> dict[str, str]:
    """The environment variables that keep compiled code in `caches`, or else in the usual places."""
    if caches is None:
        return {}
    return {"PYTENSOR_FLAGS": f"base_compiledir={caches}/pytensor", "NUMBA_CACHE_DIR": f"{caches}/numba"}


def python(caches: Path | None) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in cache_settings(caches).items()), sys.executable]


def steps_in_notebook(suite: str, file: Path, caches: Path | None) -> dict[str, list[float]]:
    import nbformat
    from nbclient import NotebookClient

    cell = nbformat.v4.new_code_cell(f"from {__spec__.name} import run_steps\nrun_steps{suite, str(file), 1}")
    NotebookClient(nbformat.v4.new_notebook(cells=[cell]), coalesce_streams=True).execute(
        env=os.environ | cache_settings(caches)
    )
    printed = "".join(output.get("text", "") for output in cell.outputs if output.get("name") == "stdout")
    return json.loads(printed[printed.rindex("{") :])


def steps_of(suite: str, file: Path, caches: Path | None, passes: int) -> dict[str, list[float]]:
    return json.loads(in_new_process(*python(caches), "-m", __spec__.name, "--steps", suite, file, passes)[2])


def command_of(arguments: list[object], out: Path, caches: Path | None) -> list[float]:
    command = [*python(caches), "-m", "tailwright", *arguments, "--out", out]
    first, memory, _ = in_new_process(*command)
    return [memory, first] if caches else [memory, first, in_new_process(*command)[0]]


def measure(suite: str) -> list[dict]:
    rows: dict[str, dict] = {}
    with tempfile.TemporaryDirectory() as temporary:
        for size, scale in (("empty caches", 1), ("usual", 1), ("×10", 10)):
            folder = Path(temporary) / size
            folder.mkdir()
            DATA[suite](scale).to_csv(file := folder / "data.csv", index=False)
            cold = size == "empty caches"
            if size == "usual":
                steps_of(suite, file, None, 1)  # fills the caches
            figures = steps_of(suite, file, folder / "python", 1) if cold else steps_of(suite, file, None, 2)
            in_notebook = steps_in_notebook(suite, file, folder / "notebook" if cold else None)
            commands = {"command": [suite, file, *COMMANDS[suite]]} if suite in COMMANDS else {}
            if suite == "growth" and scale == 1:
                commands["demo command"] = ["demo"]
            for name, arguments in commands.items():
                figures[name] = command_of(
                    arguments, folder / name, folder / f"{name} caches" if cold else None
                )
            for name, (memory, first, *again) in figures.items():
                own = {f"{size}: first": first, f"{size}: again": sum(again), f"{size}: GB": memory}
                rows.setdefault(name, {}).update({size: first} if cold else own)
            for name, (_, seconds) in in_notebook.items():
                rows[name][f"{size}: notebook"] = seconds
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
