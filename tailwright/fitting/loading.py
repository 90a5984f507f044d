"""`load`."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tailwright.errors import DataError
from tailwright.fitting import file_format
from tailwright.fitting.batch import Batch
from tailwright.fitting.contract import Case, Model
from tailwright.fitting.posterior import Posterior, evenly, merge_chains
from tailwright.fitting.result import Fit
from tailwright.fitting.store import Store
from tailwright.models.custom.model import Custom
from tailwright.models.custom.pymc_model import PyMCModel, is_pymc
from tailwright.models.saved import KINDS, model_from_json
from tailwright.progress import task

type Items = dict[tuple[Any, ...], tuple[Case, Posterior] | str]
UNFINISHED = "It is not in the store yet. Run the batch again to finish it."


@task("Loading")
def load(path: str | PathLike[str], model: Any = None) -> Fit | Batch:
    """Open a file written by `save`, or a store. Loading never runs code from the file.

    Args:
        path: The file, which is read whole; or a store's folder, whose draws are read when they are needed.
        model: For a fit of your own PyMC model or `Custom` model, that model. Without it there are the
            estimates and draws, but no residuals, criteria or predictions. A fit of your own subclass of a
            model or a family cannot be opened without it.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise DataError(f"There is no file {path}.")
    with file_format.naming_damage(path):
        top, items = _from_store(path) if path.is_dir() else _from_file(path)
        described = top["model"]
        saved = None if "subclasses" in described else model_from_json(**described)
    if saved is None:
        saved = _checked(_own_subclass(model, described, path), items)
    elif model is not None:
        saved = _checked(_own_model(model, saved), items)
    return file_format.assemble(top, saved, items)


def _from_file(path: Path) -> tuple[file_format.Json, Items]:
    manifest, pools = file_format.read(path)
    items: Items = {}
    for entry in manifest["items"]:
        if "failure" in entry:
            items[tuple(entry["key"])] = entry["failure"]
            continue
        posterior = file_format.unpack_posterior(entry, pools, lambda: pools)
        whole: dict[str, Any] = {group: dict(getattr(posterior, group)) for group in file_format.DRAW_GROUPS}
        items[tuple(entry["key"])] = file_format.unpack_case(entry, pools), replace(posterior, **whole)
    if manifest["by"] is None and len(items) > 1:
        raise DataError(f"{path} is one chunk of a store. Load the store's folder.")
    return manifest, items


def _from_store(folder: Path) -> tuple[file_format.Json, Items]:
    store = Store(folder)
    if (index := store.index()) is None:
        raise DataError(f"{folder} has no readable list of fits. Run the batch to make one.")
    found = store.find({entry["digest"] for entry in index["items"] if "digest" in entry})
    items: Items = {}
    for entry in index["items"]:
        stored = found.get(entry.get("digest", ""))
        items[tuple(entry["key"])] = (
            (stored.case(), stored.posterior()) if stored else entry.get("failure", UNFINISHED)
        )
    return index, items


def _own_subclass(given: Any, described: file_format.Json, path: Path) -> Model:
    """Our class in its place would give its own curves and predictions as if they were the subclass's."""
    if given is None:
        raise DataError(
            f"{path} was fitted with your own class {' and '.join(described['subclasses'])}, whose code it does "
            "not hold. Open it with tw.load(path, model=yours)."
        )
    is_model = isinstance(given, tuple(KINDS.values()))
    if not is_model or file_format.to_bytes(file_format.describe(given)) != file_format.to_bytes(described):
        raise DataError("This is not the model that was fitted: its class or its options differ.")
    return given


def _own_model(given: Any, saved: Model) -> Model:
    if isinstance(saved, PyMCModel) and is_pymc(given):
        return PyMCModel.around(given)
    if isinstance(saved, Custom) and isinstance(given, Custom):
        return given
    wanted = {PyMCModel: "the PyMC model", Custom: "the tw.Custom model"}.get(type(saved))
    raise TypeError(
        f"model must be {wanted} that was fitted."
        if wanted
        else "This fit holds its model: leave out model=."
    )


def _checked(model: Model, items: Items) -> Model:
    """The caller's model, once it has given a saved draw the density that the fit found for it."""
    from tailwright.inference.density import CompiledModel, Density

    for case, posterior in [item for item in items.values() if not isinstance(item, str)][:1]:
        try:
            density = Density(CompiledModel(model.build(case)), case.inputs)
            [logp] = density.logp(density.unconstrain(evenly(merge_chains(posterior.variables), 1)))
        except (LookupError, ValueError, TypeError) as error:
            raise DataError(
                f"This is not the model that was fitted ({type(error).__name__}: {error})."
            ) from error
        if posterior.witness is not None and not np.isclose(logp, posterior.witness, rtol=1e-7, atol=1e-6):
            raise DataError(
                "This is not the model that was fitted: its priors, its likelihood or its data differ."
            )
    return model
