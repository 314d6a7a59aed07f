"""Classes with so few rows that accuracy does not notice them."""

import copy

import numpy as np

from ..interfaces import Objective
from ..values import Array, PoolOutputs

#: A class is rare with less than this part of the rows that it would have if all were equal.
_RARE = 0.4
#: So many errors of each class are imagined, which keeps the weights even where few are made.
_IMAGINED_ERRORS = 10


def rarest_class(frequencies: Array) -> int | None:
    """The position of the rarest class, if it is rare: under 20% of the rows, for two classes."""
    rarest = int(frequencies.argmin())
    return rarest if frequencies[rarest] < _RARE * frequencies.mean() else None


def with_positive_class(objective: Objective, targets: PoolOutputs) -> Objective:
    """The objective about the rare class, where its labels would point it at the common one.

    It is settled once, so that every sample of the rows is scored on the same class.
    """
    is_open = objective.get_params(deep=False).get("positive", False) is None
    if not is_open or targets.classes is None or not targets.has("y"):
        return objective
    labels = targets.classes.tolist()
    if len(labels) != 2 or 1 in labels or rarest_class(np.bincount(targets.y, minlength=2)) != 0:
        return objective
    return copy.copy(objective).set_params(positive=labels[0])


def weighted_as_trained(targets: PoolOutputs, probabilities: Array) -> PoolOutputs:
    """The targets, with the class weights under which a model is right on average.

    A model that was trained with class weights, or on resampled rows, overrates a rare class on
    purpose. Under these weights, each class gives the others as much probability as it gets. None
    weighs less than the commonest, since it is overfitting that underrates a rare class.
    """
    weights, n_classes = targets.row_weights / targets.row_weights.mean(), targets.n_classes
    given = np.full((n_classes, n_classes), _IMAGINED_ERRORS / n_classes)
    np.add.at(given, targets.y, weights[:, None] * probabilities)
    balance = given.T - np.diag(given.sum(axis=1))
    by_class = np.linalg.solve(balance + 1, np.ones(n_classes))
    by_class = by_class.clip(by_class[targets.prior.argmax()])
    return targets.adding(row_weights=weights * by_class[targets.y])
