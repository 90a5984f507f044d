"""Seeds, and the random streams that follow from them."""

import hashlib
import json
import secrets
from numbers import Integral

import numpy as np


def settle_seed(seed: int | None) -> int:
    """The user's seed, or a new one that the result can record."""
    if seed is None:
        return secrets.randbelow(10**9)
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    return int(seed)


def generator_for(seed: int, key: tuple[str, ...]) -> np.random.Generator:
    """A stream that depends on the seed and the item's name, and not on its place in a batch."""
    digest = hashlib.sha256(json.dumps(key).encode()).digest()
    return np.random.Generator(np.random.SFC64([seed, int.from_bytes(digest[:16])]))
