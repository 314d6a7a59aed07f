"""One step of a policy: whom to ask, how to merge the answers, and when that is enough."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from .arrays import Array
from .outputs import PoolOutputs
from .stored import Stored

#: A vote always counts for something, so that the answer is one that some member gave.
LIGHTEST_VOTE = 1e-3


def _positions(given: Any) -> list[int]:
    return list(map(int, given))


def _floats(given: Any) -> Array | None:
    return None if given is None else np.asarray(given, dtype=float)


def _curves(given: Any) -> list[tuple[Array, Array]] | None:
    return given and [(np.asarray(at, float), np.asarray(own, float)) for at, own in given]


@attrs.frozen(kw_only=True, eq=False, getstate_setstate=False)
class Stage(Stored):
    """One step of a `Policy`.

    The answers of its members add up to a score for each class. A row stops here if its highest
    score leads the second by at least the threshold of that class.

    Parameters
    ----------
    members : sequence of int
        The members whose answers count. Those that no earlier stage asked are asked now.
    thresholds : array-like of shape (n_classes,), default=None
        The lead that stops a row, for each leading class. If None, every row stops.
    weights : array-like of shape (n_counted,), default=None
        What each member's probabilities, raw scores or vote are multiplied by. If None, ones.
    votes : list of (confidences, weights), default=None
        In place of that, each member votes for its label with a weight that depends on its
        confidence: for some rising confidences, a table of shape (n_classes, n_confidences), with
        straight lines between. No vote weighs less than 0.001.
    offsets : array-like of shape (n_classes,), default=None
        Added to the scores.
    scale : float, default=None
        The probabilities are the softmax of the scores times this. If None, they are the scores'
        fractions of their sum, before the offsets.

    Examples
    --------
    >>> from ensprune_core import Stage
    >>> agree, decide = Stage(members=[0, 1], thresholds=[2, 2]), Stage(members=[2])
    """

    members: Sequence[int] = attrs.field(converter=_positions)
    thresholds: Array | None = attrs.field(default=None, converter=_floats)
    weights: Array | None = attrs.field(default=None, converter=_floats)
    votes: list[tuple[Array, Array]] | None = attrs.field(default=None, converter=_curves)
    offsets: Array | None = attrs.field(default=None, converter=_floats)
    scale: float | None = None


def class_scores(stage: Stage, answers: Sequence[PoolOutputs], n_classes: int) -> Array:
    """From each counted member's outputs for the same rows."""
    scores = np.zeros((answers[0].n_rows, n_classes))
    for place, answer in enumerate(answers):
        if stage.votes is None:
            soft = answer.soft[0] * (1 if stage.weights is None else stage.weights[place])
            scores[:, -soft.shape[1] :] += soft  # One raw score is that of the second class.
        else:
            rows = np.flatnonzero(answer.labels[0] < n_classes)
            labels, confidences = answer.labels[0, rows], answer.confidences[0, rows]
            weights = interpolated(*stage.votes[place], labels, confidences)
            scores[rows, labels] += weights.clip(LIGHTEST_VOTE)
    return scores if stage.offsets is None else scores + stage.offsets


def interpolated(known: Array, table: Array, labels: Array, confidences: Array) -> Array:
    place = np.interp(confidences, known, np.arange(len(known)))
    low, high = np.floor(place).astype(int), np.ceil(place).astype(int)
    return np.asarray(
        table[labels, low] + (place - low) * (table[labels, high] - table[labels, low])
    )


def leads_of(scores: Array) -> tuple[Array, Array]:
    """Each row's leading class, and its lead over the second."""
    top = np.partition(scores, -2, axis=1)[:, -2:]
    return scores.argmax(axis=1), top[:, 1] - top[:, 0]
