"""DoubleML's partially linear model of a CSV file: `y` on `d`, given the other columns. Prints estimates and errors."""

import sys

import doubleml
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression, Ridge

TREES = {"n_estimators": 200, "learning_rate": 0.08, "num_leaves": 4, "n_jobs": 1, "verbose": -1}
LEARNERS = {
    "linear": (Ridge(), LogisticRegression(solver="newton-cholesky")),
    "boosting": (LGBMRegressor(**TREES), LGBMClassifier(**TREES)),
}

data = doubleml.DoubleMLData(pd.read_csv(sys.argv[1]), "y", "d")
for name, learners in LEARNERS.items():
    np.random.seed(0)  # noqa: NPY002 (DoubleML splits with the global generator)
    model = doubleml.DoubleMLPLR(data, *learners, n_folds=5, n_rep=5).fit()
    print("result", name, model.coef[0], model.se[0], doubleml.__version__)
