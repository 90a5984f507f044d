"""Robust Bayesian models for awkward data: an answer, an honest interval and a verdict."""

import lazy_loader

from tailwright.cache_folders import replace_unwritable_folders

__version__ = "0.1.0"

replace_unwritable_folders()

# Each name in __init__.pyi is imported on first use, which keeps `import tailwright` and `--help` instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
