"""The errors that users are expected to meet."""


class DataError(ValueError):
    """A mistake in the data. The message names the file, column, rows and remedy."""
