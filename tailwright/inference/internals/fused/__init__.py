"""Compile a PyTensor graph to a few fused loops, in a fraction of the time that numba would take.

`translation` turns the graph into `steps`, `schedule` gathers those into loops, and `function` runs them on a data set.
The loops are written in LLVM's language through `code`, with the arithmetic of `elementwise` and `special`.
"""
