"""`load`, which knows every built-in model."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from tailwright.fitting import loading
from tailwright.fitting.batch import Batch
from tailwright.fitting.contract import Model
from tailwright.fitting.result import Fit


def built_in_models() -> dict[str, type[Model]]:
    """By the names that saved files give them."""
    for name in ("model", "format_1"):
        for path in Path(__file__).parent.glob(f"*/{name}.py"):
            import_module(f"{__package__}.{path.parent.name}.{name}")
    found: list[type[Model]] = Model.__subclasses__()
    for kind in found:
        found += kind.__subclasses__()
    return {
        kind.kind: kind
        for kind in found
        if kind.__module__.startswith("tailwright.") and "kind" in vars(kind)
    }


def load(path: str | PathLike[str], model: Any = None) -> Fit | Batch:
    """Open a file written by `save`, or a store. Loading never runs code from the file.

    Args:
        path: The file, which is read whole; or a store's folder, whose draws are read when they are needed.
        model: For a fit of your own PyMC model or `Custom` model, that model. Without it there are the
            estimates and draws, but no residuals, criteria or predictions. A fit of your own subclass of a
            model or a family cannot be opened without it.

    Returns:
        The `Fit` or the `Batch` that was saved.

    Examples:
        >>> fit = tw.fit(tw.Gompertz(), tw.examples.growth_curves(), seed=1)
        >>> path = fit.save("curve.nc")
        >>> tw.load("curve.nc").summary().equals(fit.summary())
        True
    """
    return loading.load(Path(path).expanduser(), model, built_in_models())
