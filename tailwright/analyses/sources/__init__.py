"""Whether two sources of data agree, once their covariates are allowed for."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tailwright.analyses.sources.api import compare_sources as compare_sources


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` and worker processes load only the modules they need."""
    if name != "compare_sources":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tailwright.analyses.sources.api import compare_sources

    return compare_sources
