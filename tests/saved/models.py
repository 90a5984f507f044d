"""The models of the user's own that two of these files were fitted with."""

import pymc as pm


def plain():
    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 2, 0.5), observed=[3, 5, 2, 6, 4])
    return model


def line(data):
    pm.Normal("y", pm.Normal("slope", 0, 5) * data["x"], 1, observed=data["y"])


def plots(data):
    effect = pm.Normal("effect", 0, 1, dims="plot") * pm.HalfNormal("sd", 0.2)
    mean = pm.Normal("mean", 0.5, 1) + effect[data["plot"]]
    pm.Normal("cover", mean, pm.HalfNormal("sigma", 1), observed=data["cover"])
