"""`load`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from tailwright.errors import DataError
from tailwright.fitting import file_format
from tailwright.fitting.batch import Batch, Key
from tailwright.fitting.case import Case
from tailwright.fitting.contract import Model
from tailwright.fitting.file_format import Json, SavedFit
from tailwright.fitting.plain_graph import HOW_TO_OPEN, PyMCModel, is_pymc
from tailwright.fitting.posterior import Posterior, evenly, merge_chains
from tailwright.fitting.result import Fit
from tailwright.fitting.store import Store
from tailwright.progress import task

UNFINISHED = "It is not in the store yet. Run the batch again to finish it."


@task("Loading")
def load(path: Path, given: Any, built_in: Mapping[str, type[Model]]) -> Fit | Batch:
    """`given` is the user's own model, if any, and `built_in` has our models by their kinds."""
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    with file_format.naming_damage(path):
        top, saved = _from_store(path) if path.is_dir() else _from_file(path)
        described = top["model"]
        if "subclasses" in described:
            model = _own_subclass(given, described, path)
        else:
            model = built_in[described["kind"]].from_json(described["options"])
        classes = model.classes()
        items = {
            k: own if isinstance(own, str) else (own.case(classes.case), own.posterior())
            for k, own in saved.items()
        }
    _forget_decoders(classes.case)
    if given is not None:
        model = model if model is given else _own_model(given, model)
        if first := next((item for item in items.values() if not isinstance(item, str)), None):
            _check_density(model, *first)
    results = {
        key: own if isinstance(own, str) else classes.fit(model, *own, top["seed"], key)
        for key, own in items.items()
    }
    return file_format.assemble(top, model, results)


def _from_file(path: Path) -> tuple[Json, dict[Key, SavedFit | str]]:
    manifest, pools = file_format.read(path)
    if manifest["by"] is None and len(manifest["items"]) > 1:
        raise DataError(f"{path} is one chunk of a store. Load the store's folder.")
    return manifest, {
        tuple(own["key"]): own.get("failure", SavedFit(own, pools)) for own in manifest["items"]
    }


def _from_store(folder: Path) -> tuple[Json, dict[Key, SavedFit | str]]:
    store = Store(folder)
    if (index := store.index()) is None:
        raise DataError(f"{folder} has no readable list of fits. Run the batch to make one.")
    found = store.find({entry["digest"] for entry in index["items"] if "digest" in entry})
    return index, {
        tuple(entry["key"]): found.get(entry.get("digest")) or entry.get("failure", UNFINISHED)
        for entry in index["items"]
    }


def _forget_decoders(kind: Any) -> None:
    """msgspec leaves one on each record's class. It cannot be pickled, and a user's classes go to workers whole."""
    parts = get_args(kind)
    if "__msgspec_cache__" in getattr(kind, "__dict__", ()):
        del kind.__msgspec_cache__
        parts = tuple(get_type_hints(kind).values())
    for part in parts:
        _forget_decoders(part)


def _own_subclass(given: Any, described: Json, path: Path) -> Model:
    """Our class in its place would give its own answers and predictions as if they were the subclass's."""
    if given is None:
        raise DataError(
            t"{path} was fitted with your own class {' and '.join(described['subclasses'])}, whose code it does "
            t"not hold. {HOW_TO_OPEN}"
        )
    is_model = isinstance(given, Model)
    if not is_model or file_format.to_bytes(file_format.describe(given)) != file_format.to_bytes(described):
        raise DataError("This is not the model that was fitted: its class or its options differ.")
    return given


def _own_model(given: Any, saved: Model) -> Model:
    if not saved.wraps_user_code:
        raise TypeError("This fit holds its model: leave out model=.")
    model = PyMCModel.around(given) if is_pymc(given) else given
    if not isinstance(model, type(saved)):
        wanted = "PyMC" if isinstance(saved, PyMCModel) else f"tw.{type(saved).__name__}"
        raise TypeError(f"model must be the {wanted} model that was fitted.")
    return model


def _check_density(model: Model, case: Case, posterior: Posterior) -> None:
    """The caller's model must give a saved draw the density that the fit found for it."""
    from tailwright.inference.density import CompiledModel, Density

    opening, expected = "This is not the model that was fitted", posterior.reference_logp
    try:
        density = Density(CompiledModel(model.build(case)), case.inputs)
        [logp] = density.logp(density.unconstrain(evenly(merge_chains(posterior.variables), 1)))
    except (LookupError, ValueError, TypeError) as error:
        raise DataError(f"{opening} ({type(error).__name__}: {error}).") from error
    if expected is not None and not np.isclose(logp, expected, rtol=1e-7, atol=1e-6):
        raise DataError(f"{opening}: its priors, its likelihood or its data differ.")
