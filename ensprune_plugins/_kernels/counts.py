"""Counts over members or over rows."""

import hashlib

import numpy as np

from ensprune_core import Array, PoolOutputs, blocks


def count_where(holds: Array, outputs: PoolOutputs) -> Array:
    """(L,) the weight of the rows on which an (L, N) condition holds."""
    if outputs.has("row_weights"):
        return np.asarray(np.einsum("ln,n->l", holds, outputs.row_weights))
    return np.asarray(np.bitwise_count(np.packbits(holds, axis=1)).sum(axis=1, dtype=float))


def accuracies(outputs: PoolOutputs) -> Array:
    """(L,) each member's accuracy."""
    return np.asarray(count_where(outputs.correct, outputs) / outputs.row_weights.sum())


def votes(outputs: PoolOutputs) -> Array:
    """(C, N) how many members vote for each class."""
    counts = np.zeros((outputs.n_classes, outputs.n_rows))
    for members in blocks(outputs.n_members, 1, 255):
        for c, count in enumerate(counts):
            count += (outputs.labels[members] == c).view(np.uint8).sum(axis=0, dtype=np.uint8)
    return counts


def members_right(outputs: PoolOutputs) -> Array:
    """(N,) how many members are right."""
    parts = blocks(outputs.n_members, outputs.n_rows)
    return sum(
        ((outputs.labels[part] == outputs.y).sum(axis=0) for part in parts), start=np.zeros(1)
    )


def twins(outputs: PoolOutputs) -> Array:
    """(L,) for each member, the first member whose predictions are identical to its own."""
    first: dict[bytes, int] = {}
    predictions = outputs.labels if outputs.n_classes else outputs.values
    digests = (hashlib.sha256(member.tobytes()).digest() for member in predictions)
    return np.array([first.setdefault(digest, i) for i, digest in enumerate(digests)])


def ratio(top: Array | float, bottom: Array | float, otherwise: Array | float = 0.0) -> Array:
    """`top / bottom`, and `otherwise` where the bottom is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        quotient = np.divide(top, bottom)
    return quotient if np.all(bottom) else np.where(np.equal(bottom, 0), otherwise, quotient)
