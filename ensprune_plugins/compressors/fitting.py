"""Growing and retuning a student's trees, one at a time."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import numpy as np

from ensprune_core import RunContext

from . import split_kernels
from .binning import BinnedTree
from .losses import Loss
from .students import Student

_NEWTON_STEPS = 3


def fit(
    student: Student,
    starts: Sequence[Sequence[BinnedTree]],
    max_nodes: Sequence[Sequence[int]],
    sweeps: int,
    retunes: bool,
    context: RunContext,
) -> list[list[BinnedTree]]:
    """Add the members in turn, from `starts` or afresh, and then sweep over them.

    At the deadline, the members that are complete are returned as they stand.
    """
    members: list[list[BinnedTree]] = []
    columns, total = student.columns(), (1 + sweeps) * len(max_nodes)
    with ThreadPoolExecutor(min(2, context.n_jobs)) as threads:
        for step in range(total):
            position = step % len(max_nodes)
            if is_new := step < len(max_nodes):
                members.append([])
            for t, (column, size) in enumerate(zip(columns, max_nodes[position], strict=True)):
                if is_new:
                    loss = student.loss(column)
                    if position < len(starts):
                        tree = _adopted(student, loss, starts[position][t])
                    else:
                        tree = _grown(student, loss, size)
                    tree.values[:] *= student.learning_rate if sweeps else 1
                    members[position].append(tree)
                else:
                    student.add(old := members[position][t], column, -1)
                    loss, sweep = student.loss(column), step // len(max_nodes)
                    if sweep > student.sweeps_with_fresh_trees:
                        tree = _retuned(student, loss, old)
                    else:
                        tree = _improved(student, loss, old, size, retunes, threads)
                    members[position][t] = tree
                student.add(tree, column)
            if not context.go_on(step + 1, total):
                break
    return members


def _adopted(student: Student, loss: Loss, tree: BinnedTree) -> BinnedTree:
    """Route the rows, which are all at the root of a tree that is yet to learn."""
    every_row = np.arange(len(tree.leaves), dtype=np.uint32)
    split_kernels.descend(
        student.data.rows, every_row, tree.left, tree.feature, tree.mask, tree.leaves
    )
    loss.refit(tree, _NEWTON_STEPS)
    return tree


def _grown(student: Student, loss: Loss, max_nodes: int) -> BinnedTree:
    data, (sums, ridge) = student.data, loss.split_sums()
    tree = BinnedTree.empty(max_nodes, len(data.rows), student.width)
    arrays = (tree.left, tree.feature, tree.mask, tree.leaves)
    tree = tree.first(
        split_kernels.grow(data.rows, data.cells, data.bins.features, sums, ridge, *arrays)
    )
    loss.refit(tree, _NEWTON_STEPS)
    return tree


def _refitted(student: Student, loss: Loss, tree: BinnedTree) -> BinnedTree:
    loss.refit(tree)
    return tree


def _retuned(student: Student, loss: Loss, tree: BinnedTree) -> BinnedTree:
    data, arrays = student.data, (tree.left, tree.feature, tree.mask, tree.leaves)
    loss.refit(tree)
    problem = (loss.base, loss.target, loss.weights, tree.values, loss.factors(tree.values))
    split_kernels.retune(data.rows, data.cells, data.bins.features, *problem, *arrays)
    loss.refit(tree)
    return tree


def _improved(
    student: Student, loss: Loss, tree: BinnedTree, max_nodes: int, retunes: bool, threads: Executor
) -> BinnedTree:
    """The better of a fresh tree and the old one, with new leaves and perhaps retuned splits."""
    retuned = threads.submit(_retuned if retunes else _refitted, student, loss, tree)
    fresh = threads.submit(_grown, student, loss, max_nodes)
    return min(retuned.result(), fresh.result(), key=loss.value)
