"""Draw from the distributions of a user's own model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import get_mode
from pytensor.graph import node_rewriter
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable

from tailwright.errors import DataError

# How many of a distribution's first parameters are counts. Its density takes floats for them, but NumPy does not.
COUNT_PARAMETERS = {"binomial": 1, "beta_binomial": 1, "multinomial": 1, "hypergeometric": 3}
AFTER_INLINING = 40  # a position among PyTensor's rewrites


def count_parameters(node: Any) -> list[Any]:
    if not isinstance(node.op, RandomVariable):
        return []
    return list(node.op.dist_params(node)[: COUNT_PARAMETERS.get(node.op.name, 0)])


@node_rewriter([RandomVariable])
def _counts_as_integers(fgraph: Any, node: Any) -> list[Any] | None:
    counts = count_parameters(node)
    if not any(count.dtype.startswith("float") for count in counts):
        return None
    rng, size, *parameters = node.inputs
    integers = [pt.round(count).astype("int64") for count in counts]
    return node.op.make_node(rng, size, *integers, *parameters[len(counts) :]).outputs


@node_rewriter([pt.add])
def _booleans_as_numbers(fgraph: Any, node: Any) -> list[Any] | None:
    """PyTensor flattens `a + (b + k)` into one sum, in which its Python code alone takes True + True as True."""
    dtype = node.outputs[0].dtype
    if dtype == "bool" or sum(term.dtype == "bool" for term in node.inputs) < 2:
        return None
    return [pt.add(*(term.astype(dtype) for term in node.inputs))]


def compile_draws(inputs: Sequence[Any], outputs: Any, seed: int | None = None) -> Any:
    """A function that gives new random values at each call."""
    # A thousand calls take less time than compiling would, unless each has a loop to run.
    every = ancestors(outputs if isinstance(outputs, list) else [outputs])
    has_loop = any(v.owner and type(v.owner.op).__name__ == "Scan" for v in every)
    mode = get_mode(None if has_loop else "FAST_COMPILE")
    mode = mode.register((dfs_rewriter(_counts_as_integers, _booleans_as_numbers), AFTER_INLINING))
    return pm.compile(list(inputs), outputs, random_seed=seed, mode=mode, on_unused_input="ignore")


@contextmanager
def explaining_failure(subject: str) -> Iterator[None]:
    """Around calls of such a function."""
    try:
        yield
    except NotImplementedError as error:
        raise DataError(f"{subject} cannot be simulated. Give its distribution a random method.") from error
    except (ValueError, TypeError, pm.exceptions.TruncationError) as error:
        remedy = "its parameters reach absurd values. If they come from the priors, narrow those."
        if isinstance(error, TypeError):
            remedy = 'if a count is held as a float, convert it with .astype("int64").'
        raise DataError(f"{subject} cannot be simulated ({str(error).splitlines()[0]}): {remedy}") from error
