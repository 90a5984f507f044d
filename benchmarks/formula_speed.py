"""Our formula encoder against formulaic's, in CPU seconds, with pandas already imported.

Usage: python -m benchmarks.formula_speed
"""

import subprocess
import sys

import numpy as np

from benchmarks.common import show

SCRIPT = """
import time, numpy as np, pandas as pd
from tailwright.data import columns  # any fit needs these first
rng, text = np.random.default_rng(0), "soil * grass + log(altitude) + scale(slope)"
def table(rows):
    numbers = dict(zip(("grass", "altitude", "slope"), rng.uniform(1, 2, (3, rows))))
    return pd.DataFrame(numbers).assign(soil=pd.Categorical(rng.choice(list("abcd"), rows)))
small, large = table(400), table(100_000)
times = [time.process_time()]
{setup}
times.append(time.process_time())
for _ in range(100):
    again(small)
times.append(time.process_time())
again(large)
print(*np.diff([*times, time.process_time()]))
"""
SETUPS = {
    "Tailwright": """
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import parse_formula
encoder, terms = Encoder(), parse_formula(text).terms
again = lambda rows: encoder.matrix(terms, rows)
again(small)""",
    "formulaic": """
from formulaic import model_matrix
again = model_matrix(text, small, output="numpy").model_spec.get_model_matrix""",
}
JOBS = ["import, parse and encode 400 rows", "encode 400 new rows, 100 times", "encode 100,000 new rows"]


def seconds(setup: str) -> np.ndarray:
    command = [sys.executable, "-c", SCRIPT.format(setup=setup)]
    runs = [subprocess.run(command, check=True, capture_output=True, text=True).stdout for _ in range(3)]
    return np.median([[float(figure) for figure in run.split()] for run in runs], axis=0)


if __name__ == "__main__":
    ours, theirs = map(seconds, SETUPS.values())
    rows = [
        {"job": job, "Tailwright": own, "formulaic": other, "ratio": other / own}
        for job, own, other in zip(JOBS, ours, theirs, strict=True)
    ]
    show("Design matrices", rows)
