"""The list of models, and what the tests need to know of each."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
import pymc as pm
import pytensor

import tailwright as tw


@dataclass(frozen=True)
class Example:
    define: Callable
    table: Callable | None = None  # makes the data frame of a model that is fitted as a tw.Custom
    groups: tuple = ()
    posteriordb: str | None = None  # the name of its reference posterior there
    float_type: str = "float64"
    has_gradient: bool = True
    reference_draws: int = 5000  # in each of four chains
    nuts_sampler: str | None = None  # for the reference, where PyMC's own choice fails

    @property
    def name(self):
        return self.define.__name__

    def precision(self):
        """The context in which to build and use the model."""
        return pytensor.config.change_flags(floatX=self.float_type)

    def plain_model(self):
        """The model as PyMC alone would have it."""
        with pm.Model() as model:
            if self.table is None:
                self.define()
                return model
            columns = {}
            for name, column in self.table().items():
                if name in self.groups:
                    codes, labels = pd.factorize(column, sort=True)
                    model.add_coord(name, labels)
                    columns[name] = pm.Data(f"{name}_data", codes)
                elif pd.api.types.is_numeric_dtype(column):
                    columns[name] = pm.Data(f"{name}_data", column.to_numpy())
            self.define(columns)
        return model

    def arguments(self):
        """Those of `tw.fit`."""
        if self.table is None:
            return self.plain_model(), None
        return tw.Custom(self.define, groups=self.groups), self.table()


ZOO = {}


def example(**options):
    def register(define):
        assert define.__name__ not in ZOO
        ZOO[define.__name__] = Example(define, **options)
        return define

    return register
