"""The errors that users are expected to meet."""


class DataError(ValueError):
    """A mistake in the data. The message names the file, column, rows and remedy."""


class UnreliableFitError(RuntimeError):
    """An answer was asked of a fit that failed its checks."""


class FormulaError(DataError):
    """A formula that cannot be read, or that asks for something not allowed."""


class ClusterError(OSError):
    """A Dask cluster could not be reached, or could not do its work."""


class ModelChangedError(RuntimeError):
    """The user's code built one graph when the data were prepared, and another when they were fitted."""


# These say nothing about the data, so they stop a batch rather than become one item's status.
MACHINE_FAULTS = (OSError, MemoryError, ImportError)
