"""Each draw's log density under a fit's priors, or under those that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import clone_replace
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from tailwright.errors import DataError
from tailwright.fitting.case import Draws
from tailwright.fitting.posterior import compile_model
from tailwright.fitting.priors import Prior
from tailwright.inference.internals.batched import Batched
from tailwright.inference.internals.named_dims import in_order_of, without_dims
from tailwright.inference.internals.program import Program
from tailwright.inference.predictive import without_checks
from tailwright.naming import suggest

if TYPE_CHECKING:
    from tailwright.fitting.result import Fit


@dataclass(frozen=True)
class PriorTerm:
    """The density of a variable or of one of its entries. It is the graph's, unless a `prior` is given."""

    variable: str
    index: tuple[int, ...] = ()
    prior: Prior | None = None

    def of(self, draws: Draws) -> np.ndarray:
        return np.moveaxis(draws[self.variable], 0, -1)[self.index].astype(float)


def log_prior(fit: Fit, names: Sequence[str] | None) -> np.ndarray:
    """By default, of every printed prior and every top-level one. Group effects and latent values are not priors."""
    priors = _Priors(fit)
    if names is None:
        terms = [PriorTerm(name) for name in priors.default]
    else:
        terms = [term for name in np.atleast_1d(names) for term in priors.called(str(name))]
    if not terms:
        raise DataError("The model has no proper priors to scale.")
    return priors.total(terms)


def log_priors_by_name(fit: Fit) -> dict[str, np.ndarray]:
    """The parts of the default total, each under the name that the model prints for it."""
    priors = _Priors(fit)
    if not priors.default:
        raise DataError("The model has no proper priors.")
    printed: dict[str, list[PriorTerm]] = {}
    for variable in priors.default:
        named = [own for own in priors.named if variable in priors._made_from(own.variable)]
        for name in dict.fromkeys(own.names[0] for own in named if own.entry):
            printed[name] = priors.called(name)
        if not any(own.entry for own in named):
            printed.setdefault(named[0].names[0] if named else variable, []).append(PriorTerm(variable))
    return {name: priors.total(terms) for name, terms in printed.items()}


class _Priors:
    def __init__(self, fit: Fit) -> None:
        self.fit, self.draws = fit, fit.variables
        self.graph = compile_model(fit.model, fit.case).model
        self.named = fit.model.named_priors(fit.case)
        self.proper = [
            rv.name
            for rv in self.graph.free_RVs
            if rv.name not in fit.case.latent and not isinstance(rv.owner.op, pm.Flat | pm.HalfFlat)
        ]
        printed = {name for own in self.named for name in self._made_from(own.variable)}
        unknowns = set(self.graph.free_RVs)
        self.default = [
            name
            for name in self.proper
            if name in printed or unknowns.isdisjoint(ancestors(self.graph[name].owner.inputs))
        ]

    def _made_from(self, name: str) -> list[str]:
        """The variable itself or, for a deterministic, the unknowns in its formula."""
        used = set(ancestors([self.graph[name]], blockers=self.graph.basic_RVs))
        return [own for own in self.proper if self.graph[own] in used]

    def called(self, name: str) -> list[PriorTerm]:
        whole = name.partition("[")[0] if name in self.fit.posterior.quantities else name
        terms = (
            self._printed_as(name)
            or self._behind_quantity(name)
            or self._printed_as(whole)
            or self._behind_deterministic(whole)
            or [PriorTerm(own) for own in self.default if name and own.startswith(name)]
        )
        if terms:
            return terms
        choices = dict.fromkeys([own.names[0] for own in self.named] or self.proper)
        if name in self.fit.posterior.quantities:
            raise DataError(
                f"{name!r} has no proper prior of its own. The priors are on {', '.join(choices)}."
            )
        raise DataError(f"There is no prior {name!r}. {suggest(name, choices)}")

    def _printed_as(self, name: str) -> list[PriorTerm]:
        terms = []
        for own in self.named:
            if name in own.names and own.entry:
                terms.append(PriorTerm(own.variable, (own.entry[0],), own.entry[1]))
            elif name in own.names:
                terms += map(PriorTerm, self._made_from(own.variable))
        return terms or ([PriorTerm(name)] if name in self.proper else [])

    def _behind_quantity(self, name: str) -> list[PriorTerm]:
        """A quantity that rises or falls with one unknown, draw for draw, is that unknown on another scale."""
        if name not in self.fit.posterior.quantities:
            return []
        quantity = self.fit.model.quantities(self.fit.case, self.draws)[name]
        order = np.argsort(quantity)
        distinct = order[np.unique(quantity[order], return_index=True)[1]]
        candidates = [
            *(PriorTerm(own.variable, (own.entry[0],), own.entry[1]) for own in self.named if own.entry),
            *(
                PriorTerm(own, index)
                for own in self.proper
                for index in np.ndindex(self.draws[own].shape[1:])
            ),
        ]
        for term in candidates:
            values = term.of(self.draws)
            steps = np.diff(values[distinct])
            is_monotone = len(steps) and ((steps > 0).all() or (steps < 0).all())
            # With few distinct values, such as 0 and 1, any unknown could be in order by chance.
            if is_monotone and len(np.unique(values)) == len(distinct):
                return [term]
        return []

    def _behind_deterministic(self, name: str) -> list[PriorTerm]:
        if name not in [variable.name for variable in self.graph.deterministics]:
            return []
        return [PriorTerm(own) for own in self._made_from(name)]

    def total(self, terms: Sequence[PriorTerm]) -> np.ndarray:
        """An entry that is named twice counts once."""
        total = np.zeros(len(next(iter(self.draws.values()))))
        for term in dict.fromkeys(terms):
            if term.prior:
                value = pt.vector(dtype="float64")
                logp = pm.logp(getattr(pm, term.prior.family).dist(**dict(term.prior.parameters)), value)
                total += Program([value], [logp]).bind({})(term.of(self.draws))[0]
        for name in dict.fromkeys(term.variable for term in terms if not term.prior):
            values = self._log_density(self.graph[name])
            chosen = np.zeros(values.shape[1:], bool)
            for term in terms:
                if term.variable == name:
                    chosen[term.index[: chosen.ndim]] = (
                        True  # a multivariate density has no term for one entry
                    )
            total += values.reshape(len(values), -1)[:, chosen.ravel()].sum(axis=1)
        return total

    def _log_density(self, rv: Variable) -> np.ndarray:
        """(draw, *shape), on the variable's own scale and given the draws of its parents."""
        graph = self.graph
        used = set(ancestors(rv.owner.inputs, blockers=graph.basic_RVs))
        values = {own: own.type() for own in graph.free_RVs if own in used or own is rv}
        observed = {own: graph.rvs_to_values[own] for own in graph.observed_RVs}
        logp = clone_replace(in_order_of(rv, pm.logp(rv, values[rv], warn_rvs=False)), values | observed)
        inputs, terms = without_dims(list(values.values()), [logp])
        log_density = Batched(inputs, without_checks(terms)).bind(self.fit.case.inputs)
        return log_density(*(self.draws[own.name] for own in values))[0]
