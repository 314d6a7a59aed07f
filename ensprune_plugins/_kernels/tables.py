"""Tables over pairs of members. Each adds up over chunks of rows, through joblib."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ensprune_core import Array, PoolOutputs, blocks, require_memory

from .counts import ratio

CHUNK_CELLS = 1 << 24


class Contingency(NamedTuple):
    """Weighted counts of rows for each pair (i, j). Each broadcasts to (L, L).

    Both are right on `a` rows, only i on `b`, only j on `c` and neither on `d`. `right` is
    a + b and `wrong` is c + d; their transposes are j's. `delta` is ad - bc.
    """

    a: Array
    b: Array
    c: Array
    d: Array
    right: Array
    wrong: Array
    delta: Array
    rows: Array | float


def over_rows(table: Callable[[PoolOutputs], Array], outputs: PoolOutputs, width: int = 1) -> Array:
    """The sum of `table` over chunks of rows, in order, whichever joblib backend is active.

    `width` is the number of cells that `table` needs for one member on one row.
    """
    require_memory(
        80 * outputs.n_members**2,
        f"Tables over the pairs of {outputs.n_members:,} members",
        "Thin the pool with top-k first.",
    )
    chunks = list(blocks(outputs.n_rows, outputs.n_members * width, CHUNK_CELLS))
    if len(chunks) == 1:
        return table(outputs).astype(float, copy=False)
    import joblib

    parts = joblib.Parallel(return_as="generator")(
        joblib.delayed(table)(outputs.rows(rows)) for rows in chunks
    )
    return sum(parts, start=np.zeros(1))


def gram(left: Array, outputs: PoolOutputs, right: Array | None = None) -> Array:
    """Weighted counts of the rows where two boolean vectors both hold, for all pairs."""
    if outputs.has("row_weights"):
        root = np.sqrt(outputs.row_weights)
        first = left * root
        return np.asarray(first @ (first if right is None else right * root).T)
    first = left.astype(np.float32)  # Exact: a chunk has at most 2**24 rows.
    return np.asarray(first @ (first if right is None else right.astype(np.float32)).T)


def contingency(outputs: PoolOutputs) -> Contingency:
    """The right/wrong table of every pair, on rows unseen by both. Computed once."""
    return outputs.cached("contingency", lambda: _contingency(outputs))


def _contingency(outputs: PoolOutputs) -> Contingency:
    rows: Array | float
    if outputs.unseen is None:
        a = over_rows(_both_right, outputs)
        right, rows = np.diag(a)[:, None], float(outputs.row_weights.sum())
    else:
        a, right, rows = over_rows(_masked_counts, outputs)
    b, c, wrong = right - a, right.T - a, rows - right
    d = wrong - c
    if outputs.has("row_weights"):  # Subtraction leaves dust where a count is truly zero.
        dust = 1e-12 * outputs.row_weights.sum()
        b, c, d, wrong = (np.where(n > dust, n, 0) for n in (b, c, (d + d.T) / 2, wrong))
    delta = a * d
    delta -= b * c
    return Contingency(a, b, c, d, right, wrong, delta, rows)


def _both_right(outputs: PoolOutputs) -> Array:
    return gram(outputs.correct, outputs)


def _masked_counts(outputs: PoolOutputs) -> Array:
    assert outputs.unseen is not None
    right = outputs.correct & outputs.unseen
    return np.stack(
        [gram(right, outputs), gram(right, outputs, outputs.unseen), gram(outputs.unseen, outputs)]
    )


def label_agreement(outputs: PoolOutputs) -> Array:
    """(L, L) the fraction of rows with equal labels."""
    return np.asarray(
        outputs.cached(
            "agreement", lambda: over_rows(_same_label, outputs) / outputs.row_weights.sum()
        )
    )


def _same_label(outputs: PoolOutputs) -> Array:
    agreement = np.zeros(1)
    for label in range(outputs.n_classes):
        votes = outputs.labels == label
        if not outputs.has("row_weights"):  # Of many classes, most rows have no vote for one.
            votes = votes.compress(votes.any(axis=0), axis=1)
        agreement = agreement + gram(votes, outputs)
    return agreement


def residual_products(outputs: PoolOutputs) -> Array:
    """(L, L) R, such that w'Rw is the squared error or Brier score of the mean with weights w."""

    def compute() -> Array:
        sums = over_rows(_products, outputs, max(1, outputs.n_classes))
        return np.asarray(sums / outputs.row_weights.sum())

    return outputs.cached("residuals", compute)


def unseen_residual_products(outputs: PoolOutputs) -> Array:
    """`residual_products` on the rows unseen by both members. A pair with none gets the mean."""
    sums, rows = over_rows(_masked_products, outputs, max(1, outputs.n_classes))
    return ratio(sums, rows, ratio(sums.sum(), rows.sum()))


def _products(outputs: PoolOutputs, mask: Array | float = 1.0) -> Array:
    truth = outputs.y[:, None] if outputs.has("values") else np.eye(outputs.n_classes)[outputs.y]
    residuals = outputs.soft - truth
    residuals *= (np.sqrt(outputs.row_weights) * mask)[..., None]
    flat = residuals.reshape(outputs.n_members, -1)
    return np.asarray(flat @ flat.T)


def _masked_products(outputs: PoolOutputs) -> Array:
    assert outputs.unseen is not None
    return np.stack([_products(outputs, outputs.unseen), gram(outputs.unseen, outputs)])
