"""One of the regressions in bambi, on nutpie. For each seed, prints its sampling CPU seconds and smallest ESS."""

import sys
import time

import arviz as az
import bambi
import numpy as np
import nutpie
import pandas as pd

sample, seconds = nutpie.sample, []


def timed_sample(*arguments, **options):
    start = time.process_time()
    result = sample(*arguments, **options)
    seconds.append(time.process_time() - start)
    return result


nutpie.sample = timed_sample
name, path, *seeds = sys.argv[1:]
data = pd.read_csv(path)
if name == "sleep":
    model = bambi.Model("Reaction ~ Days + (Days | Subject)", data, family="t")
elif name == "salamanders":
    model = bambi.Model("count ~ spp + mined + (1 | site)", data, family="negativebinomial")
else:
    data["y"] = np.log10(data["rna"].str.lstrip("<>").astype(float))
    data["side"] = data["rna"].str[0].map({"<": "left", ">": "right"}).fillna("none")
    model = bambi.Model("censored(y, side) ~ C(month) + (1 | patient)", data, family="t")
for seed in seeds:
    trace = model.fit(inference_method="nutpie", chains=4, tune=400, random_seed=int(seed), progressbar=False)
    table = az.summary(trace, round_to="none")
    is_effect = table.index.str.contains("|", regex=False) & table.index.str.endswith("]")
    print("result", seconds[-1], table["ess_bulk"][~is_effect].min(), flush=True)
