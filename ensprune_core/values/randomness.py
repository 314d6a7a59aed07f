"""Seeds, and the named random streams that are drawn from them."""

import numbers
import zlib
from typing import TypeAlias

import numpy as np

from .errors import EnspruneError

RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"


def as_seed(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not isinstance(random_state, numbers.Integral) or int(random_state) < 0:
        raise EnspruneError(
            f"random_state (the seed) must be a non-negative integer, got {random_state!r}."
        )
    return int(random_state)


def stream(seed: int, *stage: object) -> np.random.Generator:
    """A random stream for one stage, which draws at no other stage can shift."""
    return np.random.default_rng([seed, *(zlib.crc32(str(part).encode()) for part in stage)])
