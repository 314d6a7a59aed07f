"""The compiled walk through the trees. Importing it imports numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..values import Array

F = TypeVar("F", bound=Callable[..., Any])
#: Rows that go down a tree together, so that the processor overlaps their memory reads.
LANES = 8
_BLOCK_ROWS = 512
_LARGEST = 3.4e38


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


@_compiled
def predict_rows(
    X: Array,
    features: Array,
    gaps: Array,
    nodes: Array,
    codes: Array,
    values: Array,
    layout: Array,
    intercept: Array,
    divisor: int,
    link: int,
    widens: bool,
    takes_nan: bool,
) -> Array:
    """The whole prediction, or no rows if a library might refuse a number in `X`.

    `link` is 0 for none, 1 for the logistic function and 2 for the softmax. With `widens`, one
    probability becomes those of two classes.
    """
    width = len(intercept)
    out = np.zeros((len(X), width + widens))
    block = np.empty((min(len(X), _BLOCK_ROWS), len(features)))
    for start in range(0, len(X), _BLOCK_ROWS):
        count = min(_BLOCK_ROWS, len(X) - start)
        for row in range(count):
            for x in X[start + row]:
                if not abs(x) < _LARGEST and (x == x or not takes_nan):
                    return out[:0]
            for j in range(len(features)):
                x = X[start + row, features[j]]
                block[row, j] = np.nan if gaps[j, 0] <= x <= gaps[j, 1] else x
        add_trees(block[:count], nodes, codes, values, layout, out[start : start + count])
    for scores in out:
        highest, total = -np.inf, 0.0
        for k in range(width):
            scores[k] = scores[k] / divisor + intercept[k]
            highest = max(highest, scores[k])
        for k in range(width if link else 0):
            scores[k] = 1 / (1 + np.exp(-scores[k])) if link == 1 else np.exp(scores[k] - highest)
            total += scores[k]
        for k in range(width if link == 2 else 0):
            scores[k] /= total
        if widens:
            scores[0], scores[1] = 1 - scores[0], scores[0]
    return out
