"""Growing and retuning a student's trees, one at a time."""

import operator
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from ensprune_core import Array, RunContext

from . import split_kernels
from .binning import BinnedTree
from .losses import Loss
from .sampling import sample
from .students import Student

_NEWTON_STEPS = 3


def fit(
    student: Student,
    starts: Sequence[Sequence[BinnedTree]],
    max_nodes: Sequence[Sequence[int]],
    sweeps: int,
    retunes: bool,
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
    with ThreadPoolExecutor(2) as threads:
        mapper = threads.map if context.n_jobs > 1 else map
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
                    if sweep <= student.sweeps_with_fresh_trees:
                        tree = _improved(student, loss, draws, old, size, retunes, mapper)
                    elif retunes:
                        tree = _retuned(student, loss, draws, old)
                    else:
                        tree = _refitted(loss, old)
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
    tree = BinnedTree.empty(max_nodes, len(data.rows), student.width)
    arrays = (taken, tree.left, tree.feature, tree.mask, tree.leaves)
    tree = tree.first(
        split_kernels.grow(data.rows, data.cells, data.bins.features, sums, ridge, *arrays)
    )
    _route(student, tree, others)
    loss.refit(tree, _NEWTON_STEPS)
    return tree


def _refitted(loss: Loss, tree: BinnedTree) -> BinnedTree:
    loss.refit(tree)
    return tree


def _retuned(student: Student, loss: Loss, draws: Array | None, tree: BinnedTree) -> BinnedTree:
    data, weights = student.data, loss.weights.copy()
    taken, others = sample(weights.reshape(-1, 1), draws)
    loss.refit(tree)
    problem = (loss.base, loss.target, weights, tree.values, loss.factors(tree.values))
    arrays = (taken, tree.left, tree.feature, tree.mask, tree.leaves)
    split_kernels.retune(data.rows, data.cells, data.bins.features, *problem, *arrays)
    _route(student, tree, others)
    loss.refit(tree)
    return tree


def _improved(
    student: Student,
    loss: Loss,
    draws: Array | None,
    tree: BinnedTree,
    max_nodes: int,
    retunes: bool,
    mapper: Callable[..., Iterable[BinnedTree]],
) -> BinnedTree:
    """The better of a fresh tree and the old one, with new leaves and perhaps retuned splits."""
    old = partial(_retuned, student, loss, draws) if retunes else partial(_refitted, loss)
    both = partial(old, tree), partial(_grown, student, loss, draws, max_nodes)
    return min(mapper(operator.call, both), key=loss.value)
