"""What an objective that reads only labels makes of each class, found by asking it."""

import numpy as np

from ensprune_core import Array, Objective, PoolOutputs, shares

#: No class is left out altogether, as one would be under the recall.
_LEAST_SHARE = 1e-3


def weights_under(objective: Objective, outputs: PoolOutputs) -> Array | None:
    """Row weights, averaging 1, under which the error rate stands in for the objective.

    A class weighs as much as the objective gains for each of its rows that is put right. None if
    the objective also reads probabilities.
    """
    weights, y = outputs.row_weights / outputs.row_weights.mean(), outputs.y
    if objective.counts_errors:
        return np.asarray(weights)
    labels, one_hot = _typical_labels(outputs), np.eye(outputs.n_classes)
    sure = one_hot[labels]
    doubt = np.linspace(0, 1 / outputs.n_classes, sure.size).reshape(sure.shape)
    if objective.loss(outputs, shares(sure + doubt)) != (loss := objective.loss(outputs, sure)):
        return None
    worth = np.zeros(outputs.n_classes)
    for label in np.flatnonzero(missed := np.bincount(y, weights * (labels != y))):
        mended = one_hot[np.where(y == label, y, labels)]
        worth[label] = max(0, loss - objective.loss(outputs, mended)) / missed[label]
    weights = weights * shares(worth).clip(_LEAST_SHARE * shares(worth).max())[y]
    return np.asarray(weights / weights.mean())


def _typical_labels(outputs: PoolOutputs) -> Array:
    """The best member's with half of its errors, and at least one in each class.

    A member that never gives some class would hide what errors cost, as its F1 score stays 0.
    """
    y, best = outputs.y, (outputs.correct @ outputs.row_weights).argmax()
    labels = outputs.labels[best].astype(int) % outputs.n_classes
    mended = np.flatnonzero(labels != y)[::2]
    labels[mended] = y[mended]
    counted = np.flatnonzero(outputs.row_weights)
    first = counted[np.unique(y[counted], return_index=True)[1]]
    labels[first] = (y[first].astype(int) + 1) % outputs.n_classes
    return np.asarray(labels)
