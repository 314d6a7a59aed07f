"""The compiled walk through the trees. Importing it imports numba."""

import functools

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from ..values import Array
from .compiling import compiled

#: Walks that are made together, so that the processor overlaps their memory reads.
LANES = 8
_BLOCK_ROWS = 512
_LARGEST = 3.4e38
#: Up to this many outputs are added a column at a time, and more a row at a time.
_NARROW = 8
#: A tree of up to 64 leaves has a bit for each, and tests all its splits on this many rows or more.
_MASKED_NODES, _MASKED_ROWS = 127, 32
#: For a loop that only other compiled ones call. It compiles sooner without a way in from Python.
_inner = functools.partial(compiled, no_cpython_wrapper=True)


@_inner
def walk(X: Array, nodes: Array, codes: Array, rows: Array, at: Array) -> None:
    """Move each position in `at` down to the leaf that its row of `X` reaches.

    Their number is a multiple of `LANES`. See `predicting.NODE`.
    """
    for start in range(0, len(at), LANES):
        moved, own_rows, own = True, rows[start : start + LANES], at[start : start + LANES]
        while moved:  # A leaf points at itself, so lanes that have arrived just stay.
            moved = False
            for lane in range(LANES):
                node = nodes[own[lane]]
                x = X[own_rows[lane], node.feature]
                right = (x > node.threshold) | ((x != x) & node.missing_right)
                if node.first_code >= 0 and x == x:
                    # A bisection by hand compiles a second sooner than `np.searchsorted`.
                    place, count = node.first_code + 1, int(codes[node.first_code])
                    while count > 1:
                        half = count // 2
                        place += half * (codes[place + half] <= np.trunc(x))
                        count -= half
                    right = count == 0 or codes[place] != np.trunc(x)
                below = node.left + np.uint32(right)
                moved |= below != own[lane]
                own[lane] = below


@_inner
def walk_numbers(X: Array, nodes: Array, rows: Array, at: Array) -> None:
    """`walk` with no missing value and no categorical split."""
    cells, width = X.ravel(), np.uint64(X.shape[1])
    own, offsets = np.empty(LANES, np.uint64), np.empty(LANES, np.uint64)
    for start in range(0, len(at), LANES):
        for lane in range(LANES):
            own[lane], offsets[lane] = at[start + lane], rows[start + lane] * width
        before = np.uint64(0)
        while True:
            now = np.uint64(0)
            for lane in range(LANES):
                node = nodes[own[lane]]
                x = cells[offsets[lane] + np.uint64(node.feature)]
                own[lane] = below = np.uint64(node.left) + np.uint64(x > node.threshold)
                now += below
            if now == before:  # Positions only rise, so no lane has moved.
                break
            before = now
        for lane in range(LANES):
            at[start + lane] = own[lane]


@_inner
def mask_leaves(
    columns: Array, nodes: Array, root: int, size: int, room: Array, out: Array
) -> None:
    """`walk` with no branch, for a small tree without categories (Lucchese et al. 2015).

    Each split that sends a row right strikes out the leaves on its left. The row's leaf is the
    first that remains. `room` has four rows to work in.
    """
    count, first, leaves, masks, one = room[0], room[1], room[2], room[3], np.uint64(1)
    for i in range(size - 1, -1, -1):
        left = nodes[root + i].left - root
        count[i] = one if left == i else count[left] + count[left + 1]
    first[0] = 0
    for row in range(len(out)):
        masks[row] = 0
    for i in range(size):
        node = nodes[root + i]
        left, threshold, x = node.left - root, node.threshold, columns[node.feature]
        if left == i:
            leaves[first[i]] = root + i
            continue
        first[left], first[left + 1] = first[i], first[i] + count[left]
        struck = ((one << count[left]) - one) << first[i]
        if node.missing_right:
            for row in range(len(out)):
                masks[row] |= np.uint64(0) if x[row] <= threshold else struck
        else:
            for row in range(len(out)):
                masks[row] |= struck if x[row] > threshold else np.uint64(0)
    for row in range(len(out)):
        out[row] = leaves[trailing_zeros(~masks[row])]


@_inner
def add_to_few_rows(
    X: Array, nodes: Array, codes: Array, values: Array, layout: Array, total: Array, is_plain: bool
) -> None:
    """`add_trees` for too few rows to fill the lanes, which take a tree each instead."""
    size = -(-len(layout) // LANES) * LANES
    rows, at = np.empty(size, np.uint32), np.empty(size, np.uint32)
    for row in range(len(X)):
        for tree in range(size):
            rows[tree], at[tree] = row, layout[min(tree, len(layout) - 1), 0]
        if is_plain:
            walk_numbers(X, nodes, rows, at)
        else:
            walk(X, nodes, codes, rows, at)
        for tree in range(len(layout)):
            for output in range(np.uint64(layout[tree, 2])):
                total[row, np.uint64(layout[tree, 1]) + output] += values[at[tree], output]


@compiled
def add_trees(
    X: Array, nodes: Array, codes: Array, values: Array, layout: Array, total: Array
) -> None:
    """Add every tree's leaves to `total`, in their order. See `predicting.Packed` for `layout`."""
    n_rows, n_missing, n_masked = len(X) // LANES * LANES, 0, 0
    for x in X.ravel():
        n_missing += x != x
    is_plain = not n_missing and len(codes) == 1
    add_to_few_rows(X[n_rows:], nodes, codes, values, layout, total[n_rows:], is_plain)
    if not n_rows:
        return
    for tree in range(len(layout)):
        n_masked += layout[tree, 4] <= _MASKED_NODES
    # Turning the rows into columns has to be worth its time.
    masks = n_rows >= _MASKED_ROWS and 8 * n_masked > X.shape[1]
    columns = np.empty((X.shape[1] * masks, n_rows))
    room = np.empty((4, max(n_rows, _MASKED_NODES)), np.uint64)
    rows, leaves = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    for row in range(n_rows):
        rows[row] = row
        for j in range(len(columns)):
            columns[j, row] = X[row, j]
    for tree in range(len(layout)):
        root, column, width, categorical, size = layout[tree]
        if masks and size <= _MASKED_NODES and not categorical:
            mask_leaves(columns, nodes, root, size, room, leaves)
        else:
            for row in range(n_rows):
                leaves[row] = root
            if categorical or n_missing:
                walk(X, nodes, codes, rows, leaves)
            else:
                walk_numbers(X, nodes, rows, leaves)
        if width > _NARROW:
            for row in range(n_rows):
                leaf, sums = values[leaves[row]], total[np.uint64(row), column:]
                for output in range(np.uint64(width)):
                    sums[output] += leaf[output]
            continue
        for output in range(width):
            own, target = np.uint64(output), np.uint64(column + output)
            for row in range(n_rows):
                total[np.uint64(row), target] += values[leaves[row], own]


@compiled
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


@compiled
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
