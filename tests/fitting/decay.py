"""A whole model, written from the contract alone: exponential decay, with normal errors."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import pymc as pm

import tailwright as tw


@dataclass(frozen=True, kw_only=True, eq=False)
class DecayCase(tw.Case):
    days: np.ndarray


class DecayFit(tw.Fit["Decay", DecayCase]):
    def half_life(self) -> float:
        return float(self.draws()["half_life"].median())


@dataclass(frozen=True, repr=False)
class Decay(tw.Model[DecayCase, DecayFit, tw.Batch[DecayFit]]):
    response: str = "share"

    kind, title, headline, labels = "decay", "Decay curve", ("half_life",), ()
    standardised, wraps_user_code = False, False

    def classes(self):
        return tw.Classes(
            case=DecayCase,
            fit=DecayFit,
            batch=tw.Batch,
            view=tw.View,
            likelihood=tw.Likelihood,
            residuals=tw.GraphResiduals,
        )

    def prepare(self, frame, groups):
        return [self.case_of(frame.iloc[rows]) for rows in groups]

    def case_of(self, frame):
        values = frame[["days", self.response]].to_numpy(float)
        used = np.flatnonzero(np.isfinite(values).all(axis=1))
        if len(used) < 3:
            return tw.DataError("A decay curve needs three complete rows.")
        days, y = values[used].T
        rows = tw.TableRows.of(len(frame), used, frame.index[used])
        return DecayCase(inputs={"days": days, "y": y}, rows=rows, days=days)

    def structure(self, case):
        return self.kind

    def build(self, case):
        with pm.Model() as graph:
            days, y = (pm.Data(name, case.inputs[name]) for name in ("days", "y"))
            mean = pm.math.exp(-pm.LogNormal("rate", -1, 1) * days)
            pm.Normal("share", mean, pm.HalfNormal("sigma", 0.2), observed=y)
        return graph

    def quantities(self, case, draws):
        return {"half_life": np.log(2) / draws["rate"], "sigma": draws["sigma"]}

    def interpret(self, case, draws, quantities):
        return tw.Findings()

    def units(self, case):
        return {"half_life": "days"}

    def predict(self, case, draws, new, rng):
        rows = pd.DataFrame({"days": case.days} if new is None else new)
        mean = np.exp(-np.outer(rows["days"], draws["rate"]))
        return rows, iter([rng.normal(mean, draws["sigma"]) if rng else mean])

    def describe(self, case=None):
        return [
            "share ~ Normal(exp(−rate × days), sigma)",
            "rate ~ LogNormal(−1, 1)",
            "sigma ~ HalfNormal(0.2)",
        ]

    def named_priors(self, case):
        return []

    def to_json(self):
        return asdict(self)
