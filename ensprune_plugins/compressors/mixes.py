"""How the rows that `regrow` learns from are made and labelled, for each kind of model."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ensprune_core import Array, TreeEnsemble

from .recalling import trust_in_classes

#: A class is rare with less than this part of an equal share of the rows.
_RARE = 0.25


class Mix(NamedTuple):
    """The settings of one training set."""

    #: The noise on a synthetic row, against the difference of its two real rows.
    noise: float
    #: The real rows' part of the total weight.
    real_weight: float
    #: The part of its label that a synthetic row takes from its two real rows, which the model
    #: knows best. That costs a little agreement with it, and gains accuracy.
    inherited: float = 0
    #: A forest may label each row with just this many trees, which take turns.
    labelling_trees: float = np.inf
    #: Whether a real row's label moves towards the target that the model remembers for it.
    recalls: bool = False
    #: A sum of class scores imitates probabilities that are raised to this power, which spends
    #: its nodes on the decisions.
    sharpening: float = 1


def mix_for(trees: TreeEnsemble, summed: bool, full_size: bool) -> Mix:
    """Trees of full size have the nodes to gain from exact labels and, for values, distant rows.

    Regrowing smooths a regression forest, and remembered targets give such trees the detail back.
    A sum of class scores can fit the real rows without losing the rest, so it stays close to them.
    """
    if trees.classes is None:
        return Mix(0.5, 0.25, recalls=True) if full_size else Mix(0.3, 0.25)
    if trees.merge == "sum":
        return Mix(0.15, 0.4, recalls=gives_probabilities(trees) and not full_size)
    mix = Mix(0.15, 0.4, recalls=True, sharpening=3) if summed else Mix(0.3, 0.15)
    return mix._replace(inherited=0.2, labelling_trees=np.inf if full_size else 64)


def adapted(mix: Mix, trees: TreeEnsemble, real_scores: Array) -> Mix:
    """Lean on the real rows where their classes are clean, and on the model where they are not.

    A rare class is ranked by small probabilities, which recalling would wipe out.
    """
    if trees.classes is None or not mix.recalls:
        return mix
    probabilities = class_probabilities(trees, real_scores)
    if probabilities.mean(axis=0).min() < _RARE / probabilities.shape[1]:
        return mix._replace(recalls=False)
    if trees.merge == "sum":
        return mix._replace(inherited=0.1, sharpening=1.5)
    trust = trust_in_classes(probabilities)
    return mix._replace(real_weight=0.2 + 0.3 * trust, inherited=0.05 + 0.23 * trust)


def gives_probabilities(trees: TreeEnsemble) -> bool:
    """Whether a classifier's scores are its probabilities, or the logarithms of their odds."""
    one_score = trees.link == "logistic" and len(trees.intercept) == 1
    return trees.merge == "mean" or trees.link == "softmax" or one_score


def class_probabilities(trees: TreeEnsemble, scores: Array) -> Array:
    """One column for each class, from the scores of a model that `gives_probabilities`."""
    if trees.merge == "mean":
        return scores
    widened = np.column_stack([0 * scores, scores]) if scores.shape[1] == 1 else scores
    return np.asarray(softmax(widened, axis=1))
