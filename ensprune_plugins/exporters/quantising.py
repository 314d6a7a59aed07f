"""Leaves of one byte each."""

import attrs
import numpy as np

from ensprune_core import Array, Tree, TreeEnsemble

#: Probabilities are multiples of 1/128. Sums of those are exact, so ties break as in Python.
_WHOLE = 128
_HIGHEST = 255


def quantised(trees: TreeEnsemble) -> TreeEnsemble:
    """Every tree with its leaves on the grid that `as_bytes` looks for."""
    votes = trees.merge == "mean" and trees.classes is not None

    def on_grid(tree: Tree) -> Tree:
        values, leaves = tree.values.copy(), _reachable_leaves(tree)
        if votes:
            values[leaves] = _rounded_shares(values[leaves])
        else:
            low, step = _even_grid(values[leaves])
            values[leaves] = low + step * ((values[leaves] - low) / step).round()
        return attrs.evolve(tree, values=values)

    return attrs.evolve(trees, members=[list(map(on_grid, member)) for member in trees.members])


def as_bytes(leaves: Array, weight: float | None) -> tuple[Array, float, Array] | None:
    """Bytes, a step and an offset that give these leaves back, if there are such.

    `weight` is what the leaves of a forest's tree add up to, over the classes.
    """
    low, step = (np.zeros(leaves.shape[1]), weight / _WHOLE) if weight else _even_grid(leaves)
    counts = ((leaves - low) / step).round().clip(0, _HIGHEST)
    # A library may have stored the leaves in 32 bits.
    is_exact = np.abs(low + step * counts - leaves).max() <= 3e-7 * np.abs(leaves).max()
    return (counts.astype(np.uint8), step, low) if is_exact else None


def _reachable_leaves(tree: Tree) -> Array:
    nodes = np.concatenate(tree.levels())
    return np.asarray(nodes[tree.is_leaf[nodes]])


def _even_grid(leaves: Array) -> tuple[Array, float]:
    return leaves.min(axis=0), float(np.ptp(leaves, axis=0).max()) / _HIGHEST or 1.0


def _rounded_shares(leaves: Array) -> Array:
    """Round down, then give what is left to the classes that lost most."""
    total = leaves.sum(axis=1, keepdims=True)
    exact = _WHOLE * leaves / np.where(total > 0, total, 1)
    counts = np.floor(exact)
    rank = np.argsort(np.argsort(counts - exact, axis=1, kind="stable"), axis=1)
    return np.asarray(
        total.round(9) * (counts + (rank < _WHOLE - counts.sum(axis=1, keepdims=True))) / _WHOLE
    )
