import numpy as np
import pytest

from ensprune_plugins.compressors import leaf_kernels, split_kernels
from ensprune_plugins.compressors.binning import RIGHT, BinnedTree, Bins

N_BINS, RIDGE = 9, 0.5


def gain(sums, goes_left):
    left, right = sums[goes_left].sum(axis=0), sums[~goes_left].sum(axis=0)
    return sum((side[1:] ** 2).sum() / (side[0] + RIDGE) for side in (left, right))


def rows_by_node(tree, rows):
    """Each node with the rows that reach it and, at a split, whether each goes left."""
    bits, reached = np.unpackbits(tree.mask, axis=1, bitorder="little"), {0: np.arange(len(rows))}
    for node, left in enumerate(tree.left):
        own = reached[node]
        goes_left = bits[node, rows[own, tree.feature[node]]] == 1
        if left:
            reached[left], reached[left + 1] = own[goes_left], own[~goes_left]
        yield node, own, goes_left


@pytest.mark.parametrize("width", [2, 4, 8, 12, 16, 20])
def test_every_split_is_the_best_that_a_plain_search_finds(width):
    """With enough rows for histograms to be subtracted, and one feature that is mostly 0."""
    rng = np.random.default_rng(width)
    rows = rng.integers(N_BINS, size=(5003, 4), dtype=np.uint8)
    rows[rng.random(len(rows)) < 0.7, 1] = 0
    targets = np.sin(rows @ rng.normal(size=(4, width - 1)) / 3)
    sums = rng.random((len(rows), 1)) * np.column_stack([np.ones(len(rows)), targets])
    bins = Bins(np.arange(4), [], [], np.tile([N_BINS, 0, RIGHT, 0, 1], (4, 1)), np.empty(0))
    tree = BinnedTree.empty(21, len(rows), 1)
    splits = (tree.left, tree.feature, tree.mask)
    problem = (rows, bins.cells(rows), bins.features, sums.astype(np.float32), RIDGE)
    order = np.arange(len(rows), dtype=np.uint32)
    assert split_kernels.grow(*problem, order, *splits, tree.leaves) == 21

    routed = np.zeros(len(rows), np.uint32)
    split_kernels.descend(rows, np.arange(len(rows), dtype=np.uint32), *splits, routed)
    for node, own, goes_left in rows_by_node(tree, rows):
        if tree.left[node]:
            cuts = (column <= cut for column in rows[own].T for cut in range(N_BINS - 1))
            best = max(gain(sums[own], cut) for cut in cuts)
            assert gain(sums[own], goes_left) == pytest.approx(best, rel=1e-4)
        else:
            assert set(tree.leaves[own]) == set(routed[own]) == {node}


def test_a_tree_grown_on_some_rows_is_the_one_that_they_give_alone():
    rng = np.random.default_rng(0)
    rows = rng.integers(N_BINS, size=(3000, 4), dtype=np.uint8)
    sums, some = rng.random((3000, 2), np.float32), np.flatnonzero(rng.random(3000) < 0.5)
    bins = Bins(np.arange(4), [], [], np.tile([N_BINS, 0, RIGHT, 0, 1], (4, 1)), np.empty(0))

    def leaves(rows, sums, order):
        tree = BinnedTree.empty(31, len(rows), 1)
        arrays = (order.astype(np.uint32), tree.left, tree.feature, tree.mask, tree.leaves)
        assert split_kernels.grow(rows, bins.cells(rows), bins.features, sums, RIDGE, *arrays) == 31
        return list(tree.leaves[order])

    assert leaves(rows, sums, some) == leaves(rows[some], sums[some], np.arange(len(some)))


def test_doubt_is_the_strongest_other_class_against_the_chosen_one():
    votes = np.array([[1.5, 0.3, 0.2], [0.5, 1.5, 0], [0, 0, 2], [0, 2, 0]], np.float32)
    target, doubt = np.full((4, 3), 1 / 3, np.float32), np.empty(4, np.float32)
    leaf_kernels.doubts(3 * target - votes, target, 2, np.array([0, 0, 2, 2]), doubt)
    assert doubt == pytest.approx([0.2, 1, 0, 1], abs=1e-6)
