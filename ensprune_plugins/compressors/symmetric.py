"""Growing a tree that has one split for each level, as CatBoost's have by default."""

import numpy as np

from ensprune_core import Array, blocks

from . import split_kernels
from .binning import LEFT, MISSING, STRIDE, BinnedTree
from .training_set import TrainingSet


def grow(data: TrainingSet, sums: Array, ridge: float, rows: Array, tree: BinnedTree) -> int:
    """Fill `tree` level by level from some `rows`, and return its number of nodes.

    `sums` are as for `split_kernels.grow`. The features are numeric, and no row is routed.
    """
    at, width = np.zeros(len(rows), int), 1
    missing_left = data.bins.features[:, 2] == LEFT
    can_split = np.arange(MISSING) < data.bins.features[:, :1] - 1
    while 4 * width - 1 <= len(tree.left):
        ends = np.append(0, np.bincount(at, minlength=width).cumsum())
        order, gains = rows[np.argsort(at, kind="stable")], np.zeros(can_split.shape)
        for nodes in blocks(width, len(gains) * STRIDE * sums.shape[1]):
            shape = (nodes.stop - nodes.start, len(gains), STRIDE, sums.shape[1])
            cells = np.zeros(shape, np.float32)
            split_kernels.histograms(data.cells, order, ends[nodes.start :], sums, cells)
            left = cells[:, :, :MISSING].cumsum(axis=2, dtype=float)
            total = left[:, :, -1:] + cells[:, :, MISSING, None]
            left += cells[:, :, MISSING, None] * missing_left[:, None, None]
            gains += _score(left, ridge) + _score(total - left, ridge) - _score(total, ridge)
        feature, last = np.unravel_index((gains * can_split).argmax(), gains.shape)
        if not gains[feature, last] * can_split[feature, last] > 1e-9:
            break
        goes_left = np.append(np.arange(MISSING) <= last, missing_left[feature])
        level = slice(width - 1, 2 * width - 1)
        tree.left[level], tree.feature[level] = 2 * np.arange(width) + level.stop, feature
        tree.mask[level] = np.packbits(goes_left, bitorder="little")
        at, width = 2 * at + ~goes_left[data.rows[rows, feature]], 2 * width
    return 2 * width - 1


def _score(sums: Array, ridge: float) -> Array:
    """The fall in squared error from fitting a leaf to these sums, added up over the nodes."""
    return np.asarray(((sums[..., 1:] ** 2).sum(axis=-1) / (sums[..., 0] + ridge)).sum(axis=0))
