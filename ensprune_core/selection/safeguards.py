"""Whether a smaller classifier keeps the full one's ranking and probabilities.

Accuracy notices neither, and a rare class has too few rows for its labels to tell. So the full
model's probabilities stand in for the labels, which makes every row count.
"""

import functools
from collections.abc import Callable

import numpy as np

from ..models.rows import SelectionData
from ..values import Array, PoolOutputs, shares
from .criterion import Criterion
from .front import Front
from .rare_classes import rarest_class

#: Halving is forgiven this many times as much, since otherwise nothing is pruned.
FOR_HALVING = 4
_FEWEST_TOP_ROWS = 30


def class_frequencies(data: SelectionData, full: Array) -> Array:
    """Among the rows' targets or, without any, in the full model's probabilities."""
    targets = data.targets
    if not targets.has("y"):
        return np.asarray(np.average(full, axis=0, weights=targets.row_weights))
    # In saved predictions, a class that no row has may be a label for "no answer".
    is_unused = (targets.prior == 0) & data.pool.is_saved
    return np.where(is_unused, targets.prior[targets.prior > 0].mean(), targets.prior)


def safeguards(front: Front, full: Array, by_labels: bool) -> list[Criterion]:
    """One for each score, with the part of it that a smaller model may lose.

    The labels of the judging rows must show that by two standard errors. Without `by_labels`, the
    full model's probabilities for all rows are the truth.
    """
    frequencies = class_frequencies(front.problem.data, full)
    rarest = int(frequencies.argmin())
    scores: list[tuple[Callable[..., float], float]]
    scores = [(_brier, 0.01), (functools.partial(_ranking, rarest), 0.01)]
    if not by_labels and rarest_class(frequencies) is not None:
        count = max(_FEWEST_TOP_ROWS, int(2 * frequencies[rarest] * len(full)))
        scores.append((functools.partial(_top_rows, rarest, count), 0.06))

    def criterion(lost: Callable[..., float], allowed: float) -> Criterion:
        def excess(targets: PoolOutputs, small: Array, reference: Array) -> float:
            truth = np.eye(len(frequencies))[targets.y] if by_labels else reference
            return lost(truth, targets.row_weights, small, reference)

        rows = front.rows if by_labels else np.arange(len(full))
        own = Criterion.on(front.problem.data, rows, excess=excess, reference=full, allowed=allowed)
        return own.with_errors(2 if by_labels else 0)

    return [criterion(*score) for score in scores]


def _brier(truth: Array, weights: Array, small: Array, full: Array) -> float:
    def loss(guess: Array) -> float:
        return float(weights @ (guess * (guess - 2 * truth)).sum(axis=1) / weights.sum() + 1)

    return (loss(small) - loss(full)) / (loss(shares(weights @ truth)) or 1)


def _ranking(column: int, truth: Array, weights: Array, *guesses: Array) -> float:
    small, full = (_average_precision(truth[:, column], p[:, column], weights) for p in guesses)
    return 1 - small / full if full else 0.0


def _top_rows(
    column: int, count: int, _: Array, weights: Array, small: Array, full: Array
) -> float:
    """How far the rows that the full model ranks highest have slipped."""
    top = full[:, column] > np.sort(full[:, column])[-min(count + 1, len(full))]
    return 1 - _average_precision(top, small[:, column], weights) if top.any() else 0.0


def _average_precision(truth: Array, scores: Array, weights: Array) -> float:
    """Of rows that are each positive with the probability `truth`."""
    rank = np.unique(-scores, return_inverse=True)[1]
    hits, rows = np.bincount(rank, weights * truth), np.bincount(rank, weights)
    precision = hits.cumsum() / np.maximum(rows.cumsum(), 1e-300)
    return float(hits @ precision / hits.sum()) if hits.any() else 0.0
