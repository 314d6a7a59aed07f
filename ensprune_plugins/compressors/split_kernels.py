"""The compiled loops that grow and retune the splits of a tree.

Rows are binned: `bins[row, feature]` is below `n_bins[feature]`, or `MISSING`. A tree is three
arrays over its nodes: `left` is the left child, which the right one follows, or 0 at a leaf;
`feature`; and `mask`, whose 256 bits tell which bins go left.
"""

from typing import Any

import numpy as np

from ensprune_core import Array

from .binning import LEARNED, LEFT, MISSING, STRIDE, Cells
from .compiling import add_2, add_4, add_8, compiled, inlined, inner, prefetch

#: A leaf with this many rows keeps its histogram, so that one child's follows by subtraction.
_KEEPS_HISTOGRAM = 1024
_BLOCK_ROWS = 256


@inner
def _goes_left(mask: Array, node: Any, bin_: Any) -> Any:
    return (mask[node, bin_ >> np.uint8(3)] >> (bin_ & np.uint8(7))) & np.uint8(1)


@compiled
def descend(bins: Array, rows: Array, left: Array, feature: Array, mask: Array, at: Array) -> None:
    """Move each row from its node in `at` down to a leaf.

    The rows of a block go in step, to overlap reads, and drop out as they arrive.
    """
    moving = np.empty(_BLOCK_ROWS, np.uint32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        count = np.uint64(0)
        for i in range(np.uint64(start), np.uint64(min(start + _BLOCK_ROWS, len(rows)))):
            moving[count] = i
            count += np.uint64(left[at[i]] > 0)
        while count:
            remaining, count = count, np.uint64(0)
            for j in range(remaining):
                i = moving[j]
                node = at[i]
                side = _goes_left(mask, node, bins[rows[i], feature[node]])
                at[i] = below = np.uint32(left[node] + 1 - side)
                moving[count] = i
                count += np.uint64(left[below] > 0)


@inner
def _partition(bins: Array, rows: Array, spare: Array, column: Any, mask: Array, node: Any) -> int:
    """Move the rows that go left to the front, keeping each side in order, and count them."""
    n_left, n_right = np.int64(0), np.int64(0)
    for row in rows:
        goes_left = np.int64(_goes_left(mask, node, bins[row, column]))
        rows[n_left], spare[n_right] = row, row
        n_left, n_right = n_left + goes_left, n_right + 1 - goes_left
    for i in range(n_right):
        rows[n_left + i] = spare[i]
    return int(n_left)


@inner
def _fill(histogram: Array, cells: Cells, rows: Array, sums: Array) -> None:
    """Add each row of `sums` to its bin of every feature, in a histogram that starts at zero.

    `sums` has two columns, or a multiple of four.
    """
    starts, listed, width = cells.starts, cells.listed, sums.shape[1]
    total = np.zeros(width)
    for place, row in enumerate(rows):
        # A node's rows lie far apart in memory, and waiting for them would take most of the time.
        soon, later = rows[min(place + 6, len(rows) - 1)], rows[min(place + 12, len(rows) - 1)]
        prefetch(starts, later)
        prefetch(sums, soon * width)
        prefetch(sums, soon * width + width - 1)
        for i in range(starts[soon], starts[soon + 1] + 31, 32):
            prefetch(listed, i)
        first, last, own = np.uint64(starts[row]), np.uint64(starts[row + 1]), row * width
        for k in range(0, width - 7, 8):
            for i in range(first, last):
                add_8(histogram, listed[i] * width + k, sums, own + k)
        if width % 8 == 4:
            for i in range(first, last):
                add_4(histogram, listed[i] * width + width - 4, sums, own + width - 4)
        elif width == 2:
            for i in range(first, last):
                add_2(histogram, listed[i] * 2, sums, own)
        for k in range(width if len(cells.unlisted) else 0):
            total[k] += sums[row, k]
    for column, common, n_bins in cells.unlisted:
        for k in range(width):
            rest = total[k] - histogram[column, MISSING, k]
            for b in range(n_bins):
                rest -= histogram[column, b, k]
            histogram[column, common, k] = rest


@inner
def _best_split(
    histogram: Array, features: Array, ridge: float, linear: Any, mask: Array
) -> tuple[float, int]:
    """The best split's gain and feature, with its bins written to `mask`.

    A bin holds a weight and then sums. The gain is the fall in squared error or, if `linear`, the
    sum of the first sums on the left. A row of `features` is as in `binning.Bins`.
    """
    width = histogram.shape[2]
    total, side = np.zeros(width, np.float32), np.zeros(width, np.float32)
    used, best_used = np.empty(256, np.uint8), np.empty(256, np.uint8)
    best, best_column, best_count, best_cut, best_missing = -np.inf, -1, 0, 0, 0
    for column in range(len(features)):
        cells, n_bins, count = histogram[column], features[column, 0], 0
        is_category, direction = features[column, 1], features[column, 2]
        for b in range(n_bins):
            used[count] = b
            count += cells[b, 0] > 1e-6
        if column == 0:
            for b in range(n_bins + 1):
                for k in range(width):
                    total[k] += cells[b if b < n_bins else MISSING, k]
        if not features[column, 4]:
            continue
        if is_category:  # In the order of their means, which is the best one for one output.
            count -= count > 0 and used[count - 1] == n_bins - 1  # Unknown categories stay right.
            key = 1
            for k in range(2, width):
                key = k if abs(total[k]) > abs(total[key]) else key
            for i in range(1, count):
                b, j = used[i], i
                while (
                    j
                    and cells[used[j - 1], key] * cells[b, 0]
                    < cells[b, key] * cells[used[j - 1], 0]
                ):
                    used[j], j = used[j - 1], j - 1
                used[j] = b
        learns = direction == LEARNED and cells[MISSING, 0] > 1e-6
        for missing in range(
            0 if learns else direction == LEFT, 2 if learns or direction == LEFT else 1
        ):
            for k in range(width):
                side[k] = cells[MISSING, k] * missing
            for cut in range(count):
                cell = cells[used[cut]]
                if used[cut] == n_bins - 1:  # No threshold lies above the last bin.
                    break
                on_left, on_right = np.float32(0), np.float32(0)
                side[0] += cell[0]
                for k in range(1, width):
                    side[k] += cell[k]
                    on_left += side[k] * side[k]
                    on_right += (total[k] - side[k]) * (total[k] - side[k])
                rest = total[0] - side[0]
                gain = (
                    side[1] if linear else on_left / (side[0] + ridge) + on_right / (rest + ridge)
                )
                if gain > best and rest > 1e-5 * total[0]:
                    if best_column != column:
                        for i in range(count):
                            best_used[i] = used[i]
                    best, best_column, best_count = gain, column, count
                    best_cut, best_missing = cut, missing
    if best_column < 0:
        return -np.inf, 0
    for i in range(32):
        mask[i] = 0
    is_category, last = features[best_column, 1], np.int64(best_used[best_cut])
    if not is_category and best_cut + 1 < best_count:  # Halfway across the empty bins.
        last = (last + best_used[best_cut + 1] - 1) // 2
    for i in range(best_cut + 1 if is_category else last + 1):
        code = best_used[i] if is_category else np.uint8(i)
        mask[code >> 3] |= 1 << (code & 7)
    if features[best_column, 2] == LEARNED and histogram[best_column, MISSING, 0] <= 1e-6:
        stand_in = features[best_column, 3]
        best_missing = (mask[stand_in >> 3] >> (stand_in & 7)) & 1
    mask[31] |= best_missing << 7
    if not linear:
        for k in range(1, width):
            best -= total[k] * total[k] / (total[0] + ridge)
    return best, best_column


@inner
def _clear(histogram: Array, features: Array) -> None:
    for column in range(len(features)):
        cells = histogram[column].reshape(-1)
        for i in range(features[column, 0] * histogram.shape[2]):
            cells[i] = 0
        for i in range(MISSING * histogram.shape[2], 256 * histogram.shape[2]):
            cells[i] = 0


@compiled
def histograms(cells: Cells, order: Array, ends: Array, sums: Array, out: Array) -> None:
    """Fill one histogram of `out` for each run of the rows in `order`."""
    for node in range(len(out)):
        _fill(out[node], cells, order[ends[node] : ends[node + 1]], sums)


@compiled
def grow(
    bins: Array,
    cells: Cells,
    features: Array,
    sums: Array,
    ridge: float,
    order: Array,
    left: Array,
    feature: Array,
    mask: Array,
    leaves: Array,
) -> int:
    """Grow a tree best split first, up to the length of `left`, and return its number of nodes.

    A row of `sums` is that row's weight, and then its weighted targets. Only the rows that `order`
    lists count, and get their `leaves`. It is rearranged.
    """
    n_rows, size = len(order), len(left)
    spare = np.empty(n_rows, np.uint32)
    start, stop, slot = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int64)
    gain, linear = np.zeros(size), np.bool_(False)  # For a literal, numba would compile twice.
    # Slot 0 is scratch space. Large leaves are disjoint, so these slots are enough for them.
    n_slots = min(n_rows // _KEEPS_HISTOGRAM, size) + 3
    slots = np.empty((n_slots, bins.shape[1], STRIDE, sums.shape[1]), np.float32)
    free = np.zeros(n_slots, np.int64)
    for i in range(n_slots):
        free[i] = i
    stop[0], slot[0], unused, n_nodes = n_rows, 1, 2, 1
    _clear(slots[1], features)
    _fill(slots[1], cells, order, sums)
    gain[0], feature[0] = _best_split(slots[1], features, ridge, linear, mask[0])
    while n_nodes + 2 <= size:
        node, highest = -1, 1e-9
        for other in range(n_nodes):
            if gain[other] > highest and not left[other]:
                node, highest = other, gain[other]
        if node < 0:
            break
        a, b = start[node], stop[node]
        middle = a + _partition(bins, order[a:b], spare, feature[node], mask, np.uint32(node))
        left[node], n_nodes = n_nodes, n_nodes + 2
        small, large = (
            (n_nodes - 2, n_nodes - 1) if 2 * middle < a + b else (n_nodes - 1, n_nodes - 2)
        )
        start[n_nodes - 2], stop[n_nodes - 2] = a, middle
        start[n_nodes - 1], stop[n_nodes - 1] = middle, b
        if n_nodes + 2 > size:
            break
        for child in (small, large):
            is_large = stop[child] - start[child] >= _KEEPS_HISTOGRAM
            if child == large and slot[node]:
                slot[child] = slot[node]
                for column in range(len(features)):
                    own = slots[slot[child], column].reshape(-1)
                    gone = slots[slot[small], column].reshape(-1)
                    for i in range(features[column, 0] * sums.shape[1]):
                        own[i] -= gone[i]
                    for i in range(MISSING * sums.shape[1], 256 * sums.shape[1]):
                        own[i] -= gone[i]
            else:
                if is_large:
                    slot[child], unused = free[unused], unused + 1
                _clear(slots[slot[child]], features)
                _fill(slots[slot[child]], cells, order[start[child] : stop[child]], sums)
            gain[child], feature[child] = _best_split(
                slots[slot[child]], features, ridge, linear, mask[child]
            )
            if slot[child] and not is_large:
                unused -= 1
                free[unused], slot[child] = slot[child], 0
    for node in range(n_nodes):
        for i in range(start[node], start[node] if left[node] else stop[node]):
            leaves[order[i]] = node
    return n_nodes


@inlined
def _loss(base: Array, target: Array, row: Any, values: Array, factors: Array, leaf: Any) -> Any:
    """A row's loss at a leaf, up to a constant. See `retune`."""
    dot, total = np.float32(0), np.float32(0)
    if len(factors):
        for k in range(values.shape[1]):
            total += base[row, k] * factors[leaf, k]
            dot += target[row, k] * values[leaf, k]
        return np.log(total) - dot
    for k in range(values.shape[1]):
        total += (values[leaf, k] - target[row, k]) * (values[leaf, k] - target[row, k])
    return total


@compiled
def retune(
    bins: Array,
    cells: Cells,
    features: Array,
    base: Array,
    target: Array,
    weights: Array,
    values: Array,
    factors: Array,
    left: Array,
    feature: Array,
    mask: Array,
    leaves: Array,
    losses: Array,
    root: int,
    order: Array,
    descends: bool,
) -> int:
    """Give a split the test that is best for its subtrees as they stand, and count its left rows.

    The loss is the squared error against `target`. With `factors`, the exponentials of `values`, it
    is the cross-entropy of the other trees' probabilities `base` times those.

    `order` lists the rows at the node `root`, and those that go left move to its front. If it
    `descends`, the splits below follow. Only these rows and nodes are touched, so threads can take
    separate subtrees. The call for node 0 fills `losses`, which has room for each row's.
    """
    n_rows = len(order)
    spare, others = np.empty(n_rows, np.uint32), np.empty(n_rows, np.uint32)
    other_losses, went_left = np.empty(n_rows, np.float32), np.empty(n_rows, np.int8)
    sums, new = np.empty((len(bins), 2), np.float32), np.empty(32, np.uint8)
    histogram = np.zeros((bins.shape[1], STRIDE, 2), np.float32)
    start, stop = np.zeros(len(left), np.int64), np.zeros(len(left), np.int64)
    if root == 0:
        for row in order:
            losses[row] = _loss(base, target, row, values, factors, leaves[row])
    stop[root] = n_rows
    for number in range(root, len(left) if descends else root + 1):  # Parents precede children.
        node, rows = np.uint32(number), order[start[number] : stop[number]]
        if not left[node] or not len(rows):
            continue
        current, scale = 0.0, 0.0
        for i, row in enumerate(rows):
            went_left[i] = _goes_left(mask, node, bins[row, feature[node]])
            others[i] = left[node] + went_left[i]
        descend(bins, rows, left, feature, mask, others)
        for i, row in enumerate(rows):
            soon = rows[min(i + 8, len(rows) - 1)] * target.shape[1]
            prefetch(target, soon)
            prefetch(target, soon + target.shape[1] - 1)
            other_losses[i] = _loss(base, target, row, values, factors, others[i])
            sign = np.float32(2 * went_left[i] - 1)
            saved = weights[row] * (other_losses[i] - losses[row]) * sign
            sums[row, 0], sums[row, 1] = 1, saved  # What the row saves by going left.
            current, scale = current + saved * went_left[i], scale + abs(saved)
        _clear(histogram, features)
        _fill(histogram, cells, rows, sums)
        gain, column = _best_split(histogram, features, 0.0, np.bool_(True), new)
        if gain > current + 1e-4 * scale:
            feature[node] = column
            for i in range(32):
                mask[node, i] = new[i]
            for i, row in enumerate(rows):
                if _goes_left(mask, node, bins[row, feature[node]]) != went_left[i]:
                    leaves[row], losses[row] = others[i], other_losses[i]
        middle = start[node] + _partition(bins, rows, spare, feature[node], mask, node)
        start[left[node]], stop[left[node]] = start[node], middle
        start[left[node] + 1], stop[left[node] + 1] = middle, stop[node]
    return int(stop[left[root]])
