"""The alcohol model in bambi, on nutpie. Prints the time now, sampling seconds, smallest ESS and R-hat."""

import sys
import time

import arviz as az
import bambi
import nutpie
import pandas as pd

sample, seconds = nutpie.sample, []


def timed_sample(*arguments, **options):
    start = time.perf_counter()
    result = sample(*arguments, **options)
    seconds.append(time.perf_counter() - start)
    return result


nutpie.sample = timed_sample
data = pd.read_csv(sys.argv[1])
model = bambi.Model("Percentage ~ C(Grade) + Gender + MedDays + (1 | County)", data, family="beta")
trace = model.fit(
    inference_method="nutpie", chains=4, tune=400, random_seed=int(sys.argv[2]), progressbar=False
)
table = az.summary(trace, round_to="none")
population = table[~table.index.str.startswith("1|County[")]
print(time.time(), seconds[0], population["ess_bulk"].min(), table["r_hat"].max())
