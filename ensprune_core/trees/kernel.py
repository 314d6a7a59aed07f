"""The compiled walk through the trees. Importing it imports numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..values import Array

F = TypeVar("F", bound=Callable[..., Any])
#: Rows that go down a tree together, so that the processor overlaps their memory reads.
LANES = 8


def _compiled(function: F) -> F:
    try:
        return cast("F", numba.njit(nogil=True, cache=True)(function))
    except RuntimeError:  # No folder for the cache is writable.
        return cast("F", numba.njit(nogil=True)(function))


@_compiled
def walk(X: Array, nodes: Array, codes: Array, root: int, categorical: bool, out: Array) -> None:
    """Write the leaf that each row of `X` reaches into `out`. See `predicting.NODE`."""
    last = len(X) - 1
    at = np.empty(LANES, np.uint32)
    for start in range(0, len(X), LANES):
        at[:] = root
        moved = True
        while moved:  # A leaf points at itself, so lanes that have arrived just stay.
            moved = False
            for lane in range(LANES):
                node = nodes[at[lane]]
                x = X[np.uint64(min(start + lane, last)), node.feature]
                right = (x > node.threshold) | ((x != x) & node.missing_right)
                if categorical and node.first_code >= 0 and x == x:
                    own = codes[
                        node.first_code + 1 : node.first_code + 1 + int(codes[node.first_code])
                    ]
                    place = np.searchsorted(own, np.trunc(x))
                    right = place == len(own) or own[place] != np.trunc(x)
                below = node.left + np.uint32(right)
                moved |= below != at[lane]
                at[lane] = below
        for lane in range(min(LANES, len(X) - start)):
            out[start + lane] = at[lane]


@_compiled
def add_trees(
    X: Array, nodes: Array, codes: Array, values: Array, layout: Array, total: Array
) -> None:
    """Add every tree's leaves to `total`. A row of `layout` is root, column, width, categorical."""
    leaves = np.empty(len(X), np.uint32)
    for tree in range(len(layout)):
        root, column, width, categorical = layout[tree]
        walk(X, nodes, codes, root, categorical > 0, leaves)
        for row in range(len(X)):
            for output in range(width):
                total[row, column + output] += values[leaves[row], output]
