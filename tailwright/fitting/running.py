"""Fit prepared cases: take what a store already has, share out the rest, and keep each fit as it finishes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from tailwright.errors import MACHINE_FAULTS, DataError, ModelChangedError
from tailwright.fitting.batch import Key
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.digests import Digester, Digests
from tailwright.fitting.file_format import Json
from tailwright.fitting.posterior import Posterior, fit_case, has_changed, summarise
from tailwright.fitting.residual_words import examine
from tailwright.fitting.result import Fit
from tailwright.fitting.store import Store, size_of
from tailwright.inference.options import Options
from tailwright.seeds import generator_for

MOST_BYTES_IN_MEMORY = 400_000_000

type Job = tuple[Key, Case]


def fit_item(model: Model, options: Options, seed: int, job: Job) -> Posterior:
    key, case = job
    if has_changed(model, case):
        raise ModelChangedError(
            "The model's code built another graph for fitting than when the data were checked. It must build "
            "the same one each time, and in every process."
        )
    return fit_case(model, case, options, generator_for(seed, tuple(map(str, key))))


def try_item(model: Model, options: Options, seed: int, job: Job) -> Posterior | str:
    try:
        return fit_item(model, options, seed, job)
    except DataError as error:
        return error.problem
    except (*MACHINE_FAULTS, ModelChangedError):
        raise
    except Exception as error:
        return f"The fit stopped with {type(error).__name__}: {error}"


def try_and_examine(model: Model, options: Options, seed: int, job: Job) -> Posterior | str:
    """For a store: residuals that are checked here are shared among the workers, and not checked again on resuming."""
    result, (key, case) = try_item(model, options, seed, job), job
    if isinstance(result, Posterior) and model.classes().batch.most_examined is None:
        with suppress(Exception):  # the fit is kept, and the error recurs when its residuals are asked for
            goodness = examine(model.classes().fit(model, case, result, seed, key))
            result = replace(result, goodness=replace(goodness, residuals=None))
    return result


class Run:
    """`results` has a fit or the reason for none, in the order of the cases."""

    def __init__(
        self,
        model: Model,
        cases: Mapping[Key, Case | DataError],
        options: Options,
        top: Json,
        store: Store | None,
    ) -> None:
        self.model, self.seed, self.store, self._make = model, top["seed"], store, model.classes().fit
        self.results: dict[Key, Fit | str] = {
            k: c.problem if isinstance(c, DataError) else "" for k, c in cases.items()
        }
        self.jobs = [(key, case) for key, case in cases.items() if isinstance(case, Case)]
        self._digests: dict[Key, Digests] = {}
        self._bytes_held = 0
        if store:
            digester = Digester(model, options, self.seed)
            self._digests = {key: digester(key, case) for key, case in self.jobs}
            store.begin(top, {key: self._digests.get(key) or str(cases[key]) for key in cases})
            self._resume(store)

    def _resume(self, store: Store) -> None:
        found = store.find({digest for pair in self._digests.values() for digest in pair}, verify=True)
        changed = {}
        for key, case in self.jobs:
            if stored := found.get(self._digests[key].whole):
                self.results[key] = self._make(self.model, case, stored.posterior(), self.seed, key)
            else:
                changed[self._digests[key].draws] = key, case
        # Rows that only changed places leave the draws as they were. In the store's order, each chunk is read once.
        for digest in filter(changed.__contains__, found):
            with suppress(DataError):
                (key, case), posterior = changed[digest], found[digest].posterior()
                summary = summarise(self.model, case, posterior.variables)
                self._keep(key, case, replace(posterior, **summary, goodness=None))
        self._flush()
        self.jobs = [(key, case) for key, case in self.jobs if not self.results[key]]

    def finish(
        self, finished: Iterator[tuple[int, Posterior | str]], report: Callable[[int], Any] | None = None
    ) -> None:
        """Take the (index, result) of each job. Whatever stops the run, those that finished are stored."""
        try:
            with closing(finished):  # type: ignore[type-var]
                for done, (index, result) in enumerate(finished, 1):
                    key, case = self.jobs[index]
                    if isinstance(result, str):
                        self.results[key] = result
                    else:
                        self._keep(key, case, result)
                    if report:
                        report(done)
        finally:
            self._flush()

    def _flush(self) -> None:
        if self.store:
            self.results |= {fit.key: fit for fit in self.store.flush()}

    def _keep(self, key: Key, case: Case, posterior: Posterior) -> None:
        fit = self.results[key] = self._make(self.model, case, posterior, self.seed, key)
        if not self.store and self._bytes_held > MOST_BYTES_IN_MEMORY:
            self.store = Store.temporary()
        if self.store:
            self.results |= {written.key: written for written in self.store.add(fit, self._digests.get(key))}
        else:
            self._bytes_held += size_of(posterior)
