"""Classes with so few rows that accuracy does not notice them."""

import copy

import numpy as np

from ..interfaces import Objective
from ..values import Array, PoolOutputs

#: A class is rare with less than this part of the rows that it would have if all were equal.
_RARE = 0.4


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
