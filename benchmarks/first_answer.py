"""The wait for a first answer, in a new process with empty caches, against plain PyMC on nutpie.

Usage: python -m benchmarks.first_answer
"""

import tempfile
from pathlib import Path

from benchmarks.common import in_new_process, show
from benchmarks.features import python

# The same kind of mixed model as the first of ours, on the same simulated data.
PLAIN_PYMC = """
import pymc as pm, tailwright as tw
data = tw.examples.plant_cover()
plot = data["plot"].factorize()[0]
with pm.Model():
    effects = pm.HalfNormal("sd") * pm.Normal("effects", shape=data["plot"].nunique())
    mean = pm.math.invlogit(pm.Normal("a", 0, 2.5) + pm.Normal("b", 0, 2.5) * data["grass"].to_numpy() + effects[plot])
    pm.Beta("cover", mu=mean, nu=pm.LogNormal("precision", 2, 2), observed=data["cover"])
    pm.sample(chains=4, nuts_sampler="nutpie", random_seed=1, progressbar=False)
"""
OURS = """
import time, tailwright as tw
from tailwright.inference import nuts
fit = tw.fit({model}, tw.examples.{data}, seed=1)
assert fit.reliable and str(fit)
if second := {second}:
    compiling, seconds = nuts._compiled_chains, []
    def timed(*arguments):
        start = time.perf_counter()
        result = compiling(*arguments)
        seconds.append(time.perf_counter() - start)
        return result
    start, nuts._compiled_chains = time.perf_counter(), timed
    assert tw.fit(second, tw.examples.{data}, seed=1).reliable
    print(time.perf_counter() - start, sum(seconds))
"""
FORMULAS = ("cover ~ grass + (1 | plot)", "cover ~ grass * altitude + (1 + grass | plot)")
FITS = {
    "proportion": (*(f"tw.Proportion({formula!r}, 'beta')" for formula in FORMULAS), "plant_cover()"),
    "regression": (*(f"tw.Regression({formula!r})" for formula in FORMULAS), "plant_cover()"),
    "river": ("tw.River()", None, "river_samples()"),
    "growth curve": ("tw.Gompertz()", None, "growth_curves()"),
}


def from_empty_caches(script: str) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        seconds, _, printed = in_new_process(*python(Path(folder)), "-c", script)
    return seconds, printed


def main() -> None:
    plain, _ = from_empty_caches(PLAIN_PYMC)
    rows = [{"": "plain PyMC", "seconds": plain}]
    for name, (model, second, data) in FITS.items():
        seconds, printed = from_empty_caches(OURS.format(model=model, second=second, data=data))
        second_fit, compiling = map(float, printed.split() or (0, "nan"))
        first = seconds - second_fit
        rows.append(
            {"": name, "seconds": first, "share": first / plain, "a second formula compiles in": compiling}
        )
    show("From a new process to a reliable answer", rows)


if __name__ == "__main__":
    main()
