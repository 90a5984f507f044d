"""PyMC models of many kinds, on which every shortcut is compared with plain PyMC.

`make zoo` runs them all, and `make zoo MODELS="garch11 sparse_design"` those named. To add one, write it in
the file for its topic, and run `python -m tests.zoo.references NAME`. All data are simulated, except
those of `posteriordb`.
"""

from . import discrete, inputs, limited, multivariate, operations, posteriordb, regressions, series
from .registry import ZOO

__all__ = [
    "ZOO",
    "discrete",
    "inputs",
    "limited",
    "multivariate",
    "operations",
    "posteriordb",
    "regressions",
    "series",
]
