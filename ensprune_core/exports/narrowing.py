"""Thresholds in 32 bits that divide the user's values as the model does.

The model sees a value in the user's own type, and an export sees the nearest 32-bit float. One
such float stands for values on both sides of a threshold, so no rule of rounding serves every
column. The model's own preprocessing is asked on which side the user's value there belongs.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from ..models.pool import FittedPool
from ..trees.encoding import as_floats, as_matrix, checked_rows, used_features
from ..trees.structure import of_all_nodes, with_all_nodes
from ..values import Array, TreeEnsemble, blocks
from .input_rows import InputRows

_MOST_DECIMALS = 8
#: Preprocessing in 32 bits may move a threshold past this many of the values next to it.
_NEIGHBOURS = 3
#: 32 bits will do where a new value has at most this chance to share its float with a threshold.
_NEGLIGIBLE = 1e-6
_TINIEST, _LARGEST = float(np.finfo(np.float32).tiny), 1e30
_OVERFLOW = float(np.finfo(np.float32).max)


def in_32_bits(trees: TreeEnsemble, pool: FittedPool, rows: InputRows) -> TreeEnsemble | None:
    """`trees` for 32-bit input, or None if that cannot tell the values of some column apart.

    They are the pool's compacted trees, node for node, over the columns of `rows`.
    """
    assert pool.trees is not None
    own = [tree.compact() for tree in pool.trees]
    source, bound = (of_all_nodes(trees, name) for name in ("feature", "threshold"))
    feature, limit = (of_all_nodes(own, name) for name in ("feature", "threshold"))
    missing_left, is_numeric = of_all_nodes(trees, "missing_left"), ~of_all_nodes(trees, "is_leaf")
    coded = [tree.feature[node] for tree in trees for node in tree.categories]
    is_numeric &= ~np.isin(source, [*coded, *(trees.categorical_features or ())])
    threshold = at_most(bound)
    if is_numeric.any() and (pool.transformers or not pool.trees.float32):
        given = rows.values(trees, np.unique(source[is_numeric]))
        if any(np.abs(column).max(initial=0) > _OVERFLOW for column in given.values()):
            return None
        values = {
            j: _telling_values(trees, rows, j, column, np.unique(bound[is_numeric & (source == j)]))
            for j, column in given.items()
        }
        sources = dict(zip(feature[is_numeric].tolist(), source[is_numeric].tolist(), strict=True))
        for k, (seen, gap) in _as_the_trees_see(trees, pool, rows, values, sources).items():
            nodes = is_numeric & (feature == k)
            floats = np.r_[-np.inf, values[sources[k]], np.inf].astype(np.float32)
            n_left = seen.searchsorted(limit[nodes], "right")
            last_left, first_right = floats[n_left], floats[n_left + 1]
            if (last_left == first_right).any():
                return None
            below_right = np.nextafter(first_right, np.float32(-np.inf))
            threshold[nodes] = threshold[nodes].clip(last_left, below_right)
            if not np.isnan(gap):  # An imputer's value, rounded as the rows are.
                missing_left[nodes] = gap <= limit[nodes]
    # Some processors read such a number as zero, and would then send zero to the left.
    threshold[(threshold < 0) & (threshold > -_TINIEST)] = -_TINIEST
    low, high = np.reshape(list(trees.missing_values.values()), (-1, 2)).T
    ranges = zip((-at_most(-low)).tolist(), at_most(high).tolist(), strict=True)
    return attrs.evolve(
        with_all_nodes(trees, threshold=threshold, missing_left=missing_left),
        missing_values=dict(zip(trees.missing_values, ranges, strict=True)),
        float32=True,
    )


def at_most(limit: Array) -> Array:
    """The largest 32-bit float that is at most each limit."""
    with np.errstate(over="ignore"):
        near = limit.astype(np.float32)
        below = np.nextafter(near, np.float32(-np.inf))
    return np.where(near.astype(float) > limit, below, near).astype(float)


def _telling_values(
    trees: TreeEnsemble, rows: InputRows, feature: int, values: Array, bounds: Array
) -> Array:
    """The `values` next to some thresholds, in order: the user's, and those that new rows may have.

    Two of them share a 32-bit float only where the user's rows, now or later, have both.
    """
    dtype = rows.dtype(feature)
    marker = trees.missing_values.get(feature, (np.nan,))[0]  # An imputer would move it.
    values = values[values != marker]
    bounds = bounds[np.abs(bounds) < _LARGEST]
    places = values.searchsorted(bounds)[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    certain = values.take(places, mode="clip").ravel() if len(values) else values
    decimals = _decimals(values, dtype)
    is_single = dtype == np.float32 or (decimals is None and (at_most(values) == values).all())
    if not is_single and _is_too_fine(values, bounds, decimals):
        left = np.floor(bounds) if dtype.kind in "iu" else bounds
        right = left + 1 if dtype.kind in "iu" else np.nextafter(left, np.inf)
        certain = np.concatenate([certain, left, right])
    likely = _likely_values(values, bounds, decimals, trees.float32)
    likely = likely.astype(np.float32) if is_single else likely
    with np.errstate(all="ignore"):
        found = np.append(certain, likely).astype(dtype).astype(float)
    first_of_each_float = np.unique(found.astype(np.float32), return_index=True)[1]
    found = np.unique(np.append(found[: len(certain)], found[first_of_each_float]))
    return found[found != marker] if (found != marker).any() else np.zeros(1)


def _likely_values(values: Array, bounds: Array, decimals: int | None, float32: bool) -> Array:
    """What a new row would hold near each threshold, the likeliest guesses first."""
    # Without other evidence, it is the value that made the threshold. XGBoost sends that right.
    guesses = [np.nextafter(bounds, np.inf) if float32 else bounds]
    if decimals is not None:  # A few rows may not show every decimal that the column can have.
        return np.concatenate([bounds.round(decimals), bounds.round(decimals + 2), *guesses])
    if float32 and len(values) > 1:  # Multiples of a step, such as sevenths.
        steps = (values - values[0]) / np.diff(values).min()
        if steps[-1] < 1e6 and np.allclose(steps, steps.round(), rtol=0, atol=1e-6):
            step = np.ptp(values) / steps[-1].round()
            guesses.insert(0, values[0] + ((bounds - values[0]) / step).round() * step)
    return np.concatenate(guesses)


def decimals_of(trees: TreeEnsemble, rows: InputRows) -> tuple[int, ...]:
    """How many of each feature a 32-bit integer should keep. It leaves room for larger values."""
    found = [0] * trees.n_features
    for j, values in rows.values(trees, used_features(trees)).items():
        decimals = _decimals(values, rows.dtype(j))
        largest = np.abs(values).max(initial=0) or 1
        most = int(np.floor(np.log10(2 ** (31 if decimals == 0 else 27) / largest)))
        found[j] = most if decimals is None else min(decimals, most)
    return tuple(found)


def on_grid(trees: TreeEnsemble, rows: InputRows, decimals: Sequence[int]) -> TreeEnsemble:
    """For rounded input: thresholds between two steps, that divide the user's values as before."""
    real = np.float32 if trees.float32 else float
    feature, threshold = (of_all_nodes(trees, name) for name in ("feature", "threshold"))
    for j, given in rows.values(trees, used_features(trees)).items():
        values, scale = np.r_[-np.inf, given, np.inf], 10.0 ** decimals[j]
        steps, values = (values * scale).round(), values.astype(real).astype(float)
        nodes = (feature == j) & (np.abs(threshold) < _LARGEST)
        near = ((limits := threshold[nodes]) * scale).round()
        last = near - ((near / scale).astype(real) > limits)
        n_left = values.searchsorted(limits, "right")
        threshold[nodes] = (last.clip(steps[n_left - 1], steps[n_left] - 1) + 0.5) / scale
    return attrs.evolve(with_all_nodes(trees, threshold=threshold), float32=False)


def _decimals(values: Array, dtype: np.dtype[np.generic]) -> int | None:
    """The number of decimals to which the values were rounded, if they were."""
    for decimals in range(_MOST_DECIMALS + 1):
        if (values.round(decimals).astype(dtype) == values).all():
            return decimals
    return None


def _is_too_fine(values: Array, bounds: Array, decimals: int | None) -> bool:
    """Whether new values would often fall on both sides of a threshold within one 32-bit float."""
    if len(values) < 2 or not len(bounds):
        return False
    widths = np.abs(np.spacing(bounds.astype(np.float32)))
    if decimals is not None and np.ptp(values) * 10**decimals < 2**53:
        step = np.gcd.reduce((np.diff(values) * 10**decimals).round().astype(np.int64))
        widths = widths * (widths >= step / 10**decimals)
    # The share of the values within a thousand floats of each, from their distribution function.
    ranks = np.linspace(0, 1, len(values))
    low, high = (np.interp(bounds + side * widths, values, ranks) for side in (-500, 500))
    return bool(np.mean(high - low) / 1000 > _NEGLIGIBLE)


def _as_the_trees_see(
    trees: TreeEnsemble,
    pool: FittedPool,
    rows: InputRows,
    values: dict[int, Array],
    sources: dict[int, int],
) -> dict[int, tuple[Array, float]]:
    """For each of the pool's features: what its source's `values` become, and a missing value."""
    assert pool.trees is not None
    own = attrs.evolve(pool.trees, missing_values={}, sparse_missing=False)
    if not pool.transformers:
        dtype = rows.dtype(0) if isinstance(rows.given, np.ndarray) else float
        return {j: (as_floats(own, v.astype(dtype)), np.nan) for j, v in values.items()}

    def transformed(matrix: Array) -> Array:
        X = pool.transform(rows.with_values(trees, np.array(list(values)), matrix))
        return as_matrix(own, checked_rows(own, X), np.array(list(sources)))

    count = max(map(len, values.values()))
    matrix = np.column_stack([np.resize(column, count) for column in values.values()])
    parts = blocks(count, max(trees.n_features, own.n_features))
    seen = np.concatenate([transformed(matrix[part]) for part in parts])
    markers = [trees.missing_values.get(j, (np.nan,))[0] for j in values]
    (gaps,) = transformed(np.array([markers], dtype=float))
    return {k: (seen[: len(values[j]), i], gaps[i]) for i, (k, j) in enumerate(sources.items())}
