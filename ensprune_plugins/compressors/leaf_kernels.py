"""The compiled loops over rows that fit and apply the values in a tree's leaves."""

import numpy as np

from ensprune_core import Array

from .compiling import compiled

#: Rows that stay in the processor's cache between two passes.
_BLOCK_ROWS = 128


@compiled
def leaf_sums(leaves: Array, rows: Array, weights: Array, mass: Array, sums: Array) -> None:
    """Add each row's weight, and its weighted values, to its leaf."""
    for row in range(len(leaves)):
        leaf, weight = leaves[row], weights[row]
        mass[leaf, 0] += weight
        for k in range(rows.shape[1]):
            sums[leaf, k] += weight * rows[row, k]


@compiled
def add_leaves(rows: Array, leaves: Array, values: Array) -> None:
    for row in range(len(leaves)):
        leaf = leaves[row]
        for k in range(rows.shape[1]):
            rows[row, k] += values[leaf, k]


@compiled
def normalisers(leaves: Array, base: Array, factors: Array, out: Array) -> None:
    """The sum of each row's probabilities, once they are multiplied by its leaf's `factors`."""
    for row in range(len(leaves)):
        leaf, total = leaves[row], np.float32(0)
        for k in range(base.shape[1]):
            total += base[row, k] * factors[leaf, k]
        out[row] = total


@compiled
def multiply_leaves(probabilities: Array, leaves: Array, factors: Array) -> None:
    """Add leaves to the scores behind some probabilities, given their exponentials."""
    for row in range(len(leaves)):
        leaf, total = leaves[row], np.float32(0)
        for k in range(factors.shape[1]):
            total += probabilities[row, k] * factors[leaf, k]
        for k in range(factors.shape[1]):
            share = probabilities[row, k] * factors[leaf, k] / total
            probabilities[row, k] = max(share, np.float32(1e-20))


@compiled
def softmax_sums(
    leaves: Array, base: Array, factors: Array, weights: Array, sums: Array, squares: Array
) -> None:
    """Add up each row's `base` over its total, and the square of that, weighted and by leaf."""
    totals = np.empty(_BLOCK_ROWS, np.float32)
    for start in range(0, len(leaves), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        reached, own, own_weights = leaves[block], base[block], weights[block]
        normalisers(reached, own, factors, totals)
        for row in range(len(reached)):
            leaf, weight, scale = reached[row], own_weights[row], np.float32(1) / totals[row]
            for k in range(own.shape[1]):
                share = own[row, k] * scale
                sums[leaf, k] += weight * share
                squares[leaf, k] += weight * share * share


@compiled
def squared_gradients(
    mean: Array, target: Array, weights: Array, columns: Array, out: Array
) -> None:
    """The rows of `sums` for `grow`: the weight, then some outputs' weighted deviations."""
    for row in range(len(target)):
        out[row, 0] = weight = weights[row]
        for k in range(len(columns)):
            column = np.uint64(columns[k])
            out[row, k + 1] = weight * (target[row, column] - mean[column])


@compiled
def softmax_gradients(
    base: Array, target: Array, weights: Array, columns: Array, out: Array
) -> None:
    """The rows of `sums` for `grow`: one curvature for all classes, then the gradients of some."""
    for row in range(len(base)):
        weight, curvature = weights[row], np.float32(1)
        for k in range(base.shape[1]):
            curvature -= base[row, k] * base[row, k]
        out[row, 0] = weight * (max(curvature, np.float32(0)) + np.float32(0.02))
        for k in range(len(columns)):
            column = np.uint64(columns[k])
            out[row, k + 1] = weight * (target[row, column] - base[row, column])


@compiled
def doubts(residuals: Array, target: Array, n_trees: int, chosen: Array, out: Array) -> None:
    """The votes for each row's strongest other class, against those for the `chosen` one."""
    for row in range(len(out)):
        wanted, strongest = np.float32(1e-9), np.float32(0)
        for k in range(target.shape[1]):
            votes = np.float32(n_trees + 1) * target[row, k] - residuals[row, k]
            wanted = max(wanted, votes * np.float32(k == chosen[row]))
            strongest = max(strongest, votes * np.float32(k != chosen[row]))
        out[row] = min(strongest / wanted, np.float32(1))
