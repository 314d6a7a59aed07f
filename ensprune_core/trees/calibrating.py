"""Adjusting new leaves or weights, so that on average they predict what the full model does.

Methods spend their nodes on the rows in doubt, which pulls the other rows' predictions towards
those. Each adjustment keeps the order of the predictions, and so any monotonic constraint.
"""

from collections.abc import Callable

import attrs
import numpy as np

from ..values import Array, Selection, shares

_FLOOR = 1e-12


def calibrated(
    selection: Selection, link: str, own: Array, full: Array, keeps_share: bool
) -> Selection:
    """`own` and `full` are the predictions of the selection and of the model for the same rows.

    With `keeps_share`, the first of two classes gets as many of the rows as the model gives it.
    """
    intercept = selection.intercept
    if intercept is None:
        moves = _moves(own.mean(axis=0, dtype=float), full.mean(axis=0, dtype=float))
        return _with_leaves(selection, lambda values: shares(values @ moves))
    if link == "exp":
        shift = np.log(full.mean(axis=0, dtype=float) / own.mean(axis=0, dtype=float))
        return attrs.evolve(selection, intercept=intercept + shift)
    if link != "softmax" and (link, len(intercept)) != ("logistic", 1):
        return selection
    scale, shifts = _scale_and_shifts(np.log(own.clip(_FLOOR), dtype=float), full.astype(float))
    shifts = shifts if link == "softmax" else shifts[1] - shifts[0]
    if keeps_share and 0 < (share := np.mean(full[:, 0] > 0.5)) < 1:
        shifts = -scale * np.quantile(np.log(own[:, 1] / own[:, 0]), share)
    if selection.trees is None:
        scaled = attrs.evolve(selection, weights=scale * selection.weights)
    else:
        scaled = _with_leaves(selection, lambda values: scale * values)
    return attrs.evolve(scaled, intercept=scale * intercept + shifts)


def _moves(own: Array, wanted: Array) -> Array:
    """The part of each class's probability that goes to each class. The least is moved."""
    kept = np.divide(wanted, own, out=np.ones_like(own), where=own > wanted)
    return np.asarray(np.diag(kept) + np.outer(1 - kept, shares((wanted - own).clip(0))))


def _scale_and_shifts(scores: Array, wanted: Array) -> tuple[float, Array]:
    """Those of the scores that minimise the cross-entropy, which makes the means agree."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    def loss(point: Array) -> tuple[float, Array]:
        logs = log_softmax(point[0] * scores + point[1:], axis=1)
        errors = np.exp(logs) - wanted
        return -(wanted * logs).sum(), np.r_[(errors * scores).sum(), errors.sum(axis=0)]

    start, free = np.r_[1.0, np.zeros(scores.shape[1])], [(None, None)] * scores.shape[1]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0.1, 10), *free]).x
    return float(found[0]), found[1:]


def _with_leaves(selection: Selection, change: Callable[[Array], Array]) -> Selection:
    trees = [
        [attrs.evolve(tree, values=change(tree.values)) for tree in member]
        for member in selection.trees or ()
    ]
    return attrs.evolve(selection, trees=trees)
