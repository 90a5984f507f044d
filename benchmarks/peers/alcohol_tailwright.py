"""The alcohol model in Tailwright. Prints the time at which it had a reliable answer, and then as the peers do."""

import sys
import time

import tailwright as tw

model = tw.Proportion("Percentage ~ factor(Grade) + Gender + MedDays + (1 | County)", "beta")
fit = tw.fit(model, tw.read_table(sys.argv[1]), seed=int(sys.argv[2]))
names = fit.summary()["quantity"]
assert fit.reliable
finished = time.time()

import arviz as az  # noqa: E402

draws = fit.draws()
table = az.summary(
    az.from_dict({"posterior": {n: draws[n].to_numpy().reshape(4, -1) for n in names}}), round_to="none"
)
print(
    finished, sum(attempt.seconds for attempt in fit.attempts), table["ess_bulk"].min(), table["r_hat"].max()
)
