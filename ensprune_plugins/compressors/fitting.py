"""Growing and retuning a student's trees, one at a time."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from ensprune_core import Array, RunContext

from . import split_kernels, symmetric
from .binning import BinnedTree
from .losses import Loss
from .sampling import sample
from .students import Student

_NEWTON_STEPS = 3
#: With no more rows, a subtree is retuned by one thread.
_SUBTREE_ROWS = 4000
#: `map`, or that of a pool of threads, which starts at once.
Mapper = Callable[..., Iterable[Any]]


def fit(
    student: Student,
    starts: Sequence[Sequence[BinnedTree]],
    max_nodes: Sequence[Sequence[int]],
    sweeps: int,
    samples: bool,
    context: RunContext,
) -> list[list[BinnedTree]]:
    """Add the members in turn, from `starts` or afresh, and then sweep over them.

    With `samples`, each tree's splits are chosen on a part of the rows, and its leaves on all.
    At the deadline, the members that are complete are returned as they stand.
    """
    members: list[list[BinnedTree]] = []
    columns, total = student.columns(), (1 + sweeps) * len(max_nodes)
    n_rows = len(student.data.rows)
    with ThreadPoolExecutor(context.n_jobs) as threads:
        mapper: Mapper = threads.map if context.n_jobs > 1 else map
        for step in range(total):
            position = step % len(max_nodes)
            if is_new := step < len(max_nodes):
                members.append([])
            for t, (column, size) in enumerate(zip(columns, max_nodes[position], strict=True)):
                draws = context.rng.random(n_rows, np.float32) if samples else None
                if is_new:
                    loss = student.loss(column)
                    if position < len(starts):
                        tree = _adopted(student, loss, starts[position][t])
                    else:
                        tree = _grown(student, loss, draws, size)
                    tree.values[:] *= student.learning_rate if sweeps else 1
                    members[position].append(tree)
                else:
                    student.add(old := members[position][t], column, -1)
                    loss, sweep = student.loss(column), step // len(max_nodes)
                    fresh_sizes = [size] if sweep <= student.sweeps_with_fresh_trees else []
                    tree = _improved(student, loss, draws, old, fresh_sizes, mapper)
                    members[position][t] = tree
                student.add(tree, column)
            if not context.go_on(step + 1, total):
                break
    return members


def _route(student: Student, tree: BinnedTree, rows: Array) -> None:
    """Find the leaves that some rows reach."""
    reached = np.zeros(len(rows), np.uint32)
    split_kernels.descend(student.data.rows, rows, tree.left, tree.feature, tree.mask, reached)
    tree.leaves[rows] = reached


def _adopted(student: Student, loss: Loss, tree: BinnedTree) -> BinnedTree:
    _route(student, tree, np.arange(len(tree.leaves), dtype=np.uint32))
    loss.refit(tree, _NEWTON_STEPS)
    return tree


def _grown(student: Student, loss: Loss, draws: Array | None, max_nodes: int) -> BinnedTree:
    data, (sums, ridge) = student.data, loss.split_sums()
    taken, others = sample(sums, draws)

    def best_first(features: Array) -> BinnedTree:
        tree = BinnedTree.empty(max_nodes, len(data.rows), student.width)
        arrays = (taken, tree.left, tree.feature, tree.mask, tree.leaves)
        return tree.first(split_kernels.grow(data.rows, data.cells, features, sums, ridge, *arrays))

    if student.teacher.symmetric:
        tree = BinnedTree.empty(max_nodes, len(data.rows), student.width)
        tree = tree.first(symmetric.grow(data, sums, ridge, taken, tree))
        others = np.append(taken, others)
    else:
        tree = best_first(data.bins.features)
    if len(data.bins.groups):  # That tree's first splits choose the group of features.
        tree = best_first(data.bins.kept_to(tree.used_features)[0])
    _route(student, tree, others)
    loss.refit(tree, _NEWTON_STEPS)
    return tree


def _retune(
    student: Student, loss: Loss, draws: Array | None, tree: BinnedTree, mapper: Mapper
) -> None:
    """Retune the splits with many rows a level at a time, and each small subtree as a whole."""
    data, weights = student.data, loss.weights.copy()
    taken, others = sample(weights.reshape(-1, 1), draws)
    loss.refit(tree)
    features, is_free = data.bins.features, not student.teacher.symmetric
    if len(data.bins.groups):  # The model's own trees may use another group on each path.
        features, is_free = data.bins.kept_to(tree.used_features)
    if not is_free:
        return
    rows_and_bins = (data.rows, data.cells, features)
    problem = (loss.base, loss.target, weights, tree.values, loss.factors(tree.values))
    arrays = (tree.left, tree.feature, tree.mask, tree.leaves, np.empty_like(weights))

    def retune(part: tuple[int, Array]) -> list[tuple[int, Array]]:
        """Retune a node with its rows, and return the children that are left to do."""
        node, rows = part
        is_small, left = len(rows) <= _SUBTREE_ROWS, int(tree.left[node])
        n_left = split_kernels.retune(*rows_and_bins, *problem, *arrays, node, rows, is_small)
        return [] if is_small else [(left, rows[:n_left]), (left + 1, rows[n_left:])]

    level = [(0, taken)]
    while level := [(node, rows) for node, rows in level if tree.left[node]]:
        level = list(itertools.chain.from_iterable(mapper(retune, level)))
    _route(student, tree, others)
    loss.refit(tree)


def _improved(
    student: Student,
    loss: Loss,
    draws: Array | None,
    tree: BinnedTree,
    fresh_sizes: Sequence[int],
    mapper: Mapper,
) -> BinnedTree:
    """The better of any fresh tree and the old one, with new leaves and retuned splits."""
    fresh = mapper(partial(_grown, student, loss, draws), fresh_sizes)
    _retune(student, loss, draws, tree, mapper)
    return min(tree, *fresh, key=loss.value) if fresh_sizes else tree
