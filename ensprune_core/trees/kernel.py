"""The compiled walk through the trees. Importing it imports numba."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

from ..values import Array

F = TypeVar("F", bound=Callable[..., Any])
#: Rows that go down a tree together, so that the processor overlaps their memory reads.
LANES = 8
_BLOCK_ROWS = 512
_LARGEST = 3.4e38
#: Up to this many outputs are added a column at a time, and more a row at a time.
_NARROW = 8


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    """A cache that is full or damaged costs the time to compile, and nothing else."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):  # A damaged pickle may raise anything.
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def _compiled(function: F) -> F:
    dispatcher = numba.njit(nogil=True)(function)
    with contextlib.suppress(RuntimeError):  # No folder for the cache is writable.
        dispatcher._cache = _OptionalCache(function)
    return cast("F", dispatcher)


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
                    # A bisection by hand compiles a second sooner than `np.searchsorted`.
                    place, count = node.first_code + 1, int(codes[node.first_code])
                    while count > 1:
                        half = count // 2
                        place += half * (codes[place + half] <= np.trunc(x))
                        count -= half
                    right = count == 0 or codes[place] != np.trunc(x)
                below = node.left + np.uint32(right)
                moved |= below != at[lane]
                at[lane] = below
        for lane in range(min(LANES, len(X) - start)):
            out[start + lane] = at[lane]


@_compiled
def walk_numbers(X: Array, nodes: Array, root: int, out: Array) -> None:
    """`walk` for a multiple of `LANES` rows, with no missing value and no categorical split."""
    cells, width, at = X.ravel(), np.uint64(X.shape[1]), np.empty(LANES, np.uint64)
    for start in range(0, len(X), LANES):
        at[:], before = root, np.uint64(0)
        while True:
            now = np.uint64(0)
            for lane in range(LANES):
                node = nodes[at[lane]]
                x = cells[np.uint64(start + lane) * width + np.uint64(node.feature)]
                at[lane] = below = np.uint64(node.left) + np.uint64(x > node.threshold)
                now += below
            if now == before:  # Positions only rise, so no lane has moved.
                break
            before = now
        for lane in range(LANES):
            out[start + lane] = at[lane]


@_compiled
def add_trees(
    X: Array, nodes: Array, codes: Array, values: Array, layout: Array, total: Array
) -> None:
    """Add every tree's leaves to `total`. A row of `layout` is root, column, width, categorical."""
    leaves, n_missing = np.empty(len(X), np.uint32), 0
    for x in X.ravel():
        n_missing += x != x
    for tree in range(len(layout)):
        root, column, width, categorical = layout[tree]
        plain = 0 if categorical or n_missing else len(X) // LANES * LANES
        if plain:
            walk_numbers(X[:plain], nodes, root, leaves)
        if plain < len(X):
            walk(X[plain:], nodes, codes, root, categorical > 0, leaves[plain:])
        if width > _NARROW:
            for row in range(len(X)):
                leaf, sums = values[leaves[row]], total[np.uint64(row), column:]
                for output in range(np.uint64(width)):
                    sums[output] += leaf[output]
            continue
        for output in range(width):
            own, target = np.uint64(output), np.uint64(column + output)
            for row in range(len(X)):
                total[np.uint64(row), target] += values[leaves[row], own]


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
        n_odd = 0
        for x in X[start : start + count].ravel():
            n_odd += (abs(x) >= _LARGEST) | ((x != x) & (not takes_nan))
        if n_odd:
            return out[:0]
        for j in range(len(features)):
            feature, low, high = np.uint64(features[j]), gaps[j, 0], gaps[j, 1]
            for row in range(count):
                x = X[np.uint64(start + row), feature]
                block[row, j] = np.nan if (low <= x) & (x <= high) else x
        add_trees(block[:count], nodes, codes, values, layout, out[start : start + count])
    for row in range(len(out)):
        highest, total = -np.inf, 0.0
        for k in range(width):
            out[row, k] = score = out[row, k] / divisor + intercept[k]
            highest = max(highest, score)
        for k in range(width if link else 0):
            score = out[row, k]
            out[row, k] = 1 / (1 + np.exp(-score)) if link == 1 else np.exp(score - highest)
            total += out[row, k]
        for k in range(width if link == 2 else 0):
            out[row, k] /= total
        if widens:
            out[row, 0], out[row, 1] = 1 - out[row, 0], out[row, 0]
    return out


@_compiled
def add_until_sure(
    X: Array,
    nodes: Array,
    codes: Array,
    values: Array,
    layout: Array,
    ends: Array,
    offsets: Array,
    thresholds: Array,
    width: int,
    scores: Array,
    stopped: Array,
) -> None:
    """Write each row's scores at the first stage where their lead is enough, and that stage.

    A stage adds the trees up to its end. `X` is overwritten, as the last row takes the place of
    each that stops.
    """
    count, start, n_classes = len(X), 0, offsets.shape[1]
    rows, sums = np.arange(count), np.zeros((count, width))
    for stage in range(len(ends)):
        add_trees(X[:count], nodes, codes, values, layout[start : ends[stage]], sums[:count])
        start, first = ends[stage], n_classes - width  # One raw score is that of the second class.
        for i in range(count - 1, -1, -1):
            best, top, second = 0, offsets[stage, 0] if first else -np.inf, -np.inf
            for k in range(width):
                score = offsets[stage, first + k] + sums[i, k]
                second = max(second, min(top, score))
                best, top = first + k if score > top else best, max(top, score)
            if top - second >= thresholds[stage, best]:
                row, count = rows[i], count - 1
                rows[i], stopped[row], scores[row, 0] = rows[count], stage, offsets[stage, 0]
                for k in range(width):
                    scores[row, first + k] = offsets[stage, first + k] + sums[i, k]
                    sums[i, k] = sums[count, k]
                for j in range(X.shape[1]):
                    X[i, j] = X[count, j]
