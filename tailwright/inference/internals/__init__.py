"""Everything that uses a private interface of nutpie, PyTensor, numba or PyMC."""
