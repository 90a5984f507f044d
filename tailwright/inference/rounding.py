"""Find the points at which a log density is only rounding error.

Densities subtract one log-gamma from another. For a Student-t with 1e16 degrees of freedom the two are so large that
every other term is lost beside them, and what is left can be far above the true mode. PyTensor computes just the
same, but a chain seldom strays there, whereas a sampler that searches the whole prior would.
"""

from functools import cached_property, reduce

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import graph_replace
from pytensor.scalar.math import GammaLn

from tailwright.inference.internals.batched import Batched
from tailwright.inference.internals.dependence import dependent_nodes

HUGE = 1e10  # below this, a log-gamma is right to four decimals
MAX_ERROR = 1.0  # in log density


class Rounding:
    def __init__(self, terms: Batched) -> None:
        self._terms, nodes = terms, dependent_nodes(terms.outputs, terms.inputs)
        self.log_gammas = [n.out for n in nodes if isinstance(getattr(n.op, "scalar_op", None), GammaLn)]

    @cached_property
    def is_huge(self) -> Batched:
        """Whether any log-gamma has a huge argument."""
        each = [pt.any(log_gamma.owner.inputs[0] > HUGE) for log_gamma in self.log_gammas]
        return Batched(self._terms.inputs, [reduce(pt.or_, each, pt.as_tensor(np.False_))])

    @cached_property
    def disturbed(self) -> Batched:
        """The log density, with each log-gamma changed in its last digit by a different amount."""
        changed = {
            log_gamma: (pt.gammaln(log_gamma.owner.inputs[0]) * (1 + 2.0**-52 * number)).astype(
                log_gamma.dtype
            )
            for number, log_gamma in enumerate(self.log_gammas, 1)
        }
        prior, likelihood = graph_replace(self._terms.outputs, changed, strict=False)
        return Batched(self._terms.inputs, [prior + likelihood])
