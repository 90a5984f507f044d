"""Everything that uses a private interface of nutpie, PyTensor, numba or PyMC. Each is imported only when used."""

LIBRARIES = ("pytensor", "pymc", "tailwright")  # whose code is known by its name and their versions
