"""A model's density and gradient as PyTensor's Python code computes them, one point at a time."""

from functools import cached_property

import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.graph import rewrite_graph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.tensor.elemwise import Elemwise

# The least that gives a value: -inf in place of an error, and no sum over an axis of a scalar, which pm.CAR has.
NEEDED = ["canonicalize_db", "local_check_parameter_to_ninf_switch", "local_useless_reduce"]
UNOPTIMISED = Mode(linker="py", optimizer="minimum_compile")
STABILISED = Mode(linker="py", optimizer="fast_run").excluding("fusion", "inplace", "BlasOpt", "scan")


@node_rewriter([Elemwise])
def add_booleans_as_numbers(graph, node):
    """PyMC flattens `a + (b + k)` into one sum, in which PyTensor's Python code alone takes True + True as True."""
    dtype = node.outputs[0].dtype
    if (
        isinstance(node.op.scalar_op, ps.Add)
        and dtype != "bool"
        and any(v.dtype == "bool" for v in node.inputs)
    ):
        return [pt.add(*(v.astype(dtype) for v in node.inputs))]
    return None


class Plain:
    """Each evaluation is a vector: the log prior, the log likelihood, and then the gradient if there is one."""

    def __init__(self, model, shapes, with_gradient):
        self.model, self.shapes, self.with_gradient = model, shapes, with_gradient
        self.values = [model.rvs_to_values[rv] for rv in model.free_RVs]

    def _compile(self, mode, *stages):
        model = self.model
        groups = (model.free_RVs, model.observed_RVs + model.potentials)
        outputs = [model.logp(group) if group else pt.zeros(()) for group in groups]
        outputs = rewrite_graph(outputs, include=["lower_xtensor", *stages], clone=True)
        if self.with_gradient:
            outputs += pt.grad(outputs[0] + outputs[1], self.values, disconnected_inputs="ignore")
        mend = dfs_rewriter(add_booleans_as_numbers)
        outputs = rewrite_graph(outputs, NEEDED, custom_rewrite=mend, clone=True)
        return pytensor.function(self.values, outputs, mode=mode, on_unused_input="ignore")

    @cached_property
    def _unoptimised(self):
        return self._compile(UNOPTIMISED)

    @cached_property
    def _stabilised(self):
        return self._compile(STABILISED, "canonicalize", "stabilize", *NEEDED)

    def evaluate(self, point, stabilised=False):
        edges = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes])
        parts = zip(np.split(point, edges[:-1]), self.shapes, self.values, strict=True)
        arguments = [part.reshape(shape).astype(value.dtype) for part, shape, value in parts]
        with pytensor.config.change_flags(cxx="", mode="FAST_COMPILE"), np.errstate(all="ignore"):
            function = self._stabilised if stabilised else self._unoptimised
            try:
                return np.concatenate([np.ravel(result) for result in function(*arguments)], dtype=float)
            except ValueError, IndexError, AssertionError:
                return np.full(2 + self.with_gradient * len(point), np.nan)
