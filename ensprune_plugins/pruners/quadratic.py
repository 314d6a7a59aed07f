"""Pruning as a quadratic programme."""

from typing import Literal

import attrs
import numpy as np

from ensprune_core import Array, Judge, PoolOutputs, Pruner, Selection

from .._kernels.counts import ratio
from .._kernels.tables import contingency
from .common import fifth


@attrs.define(kw_only=True)
class Quadratic(Pruner):
    """Minimises the members' errors plus their shared errors, over subsets of the size.

    The `swaps` solver grows greedily and then swaps while that helps. `relaxation` solves the
    semidefinite relaxation in low rank and keeps the best of 100 roundings.
    """

    tasks = ("classification",)
    reference = "Zhang, Burer and Street 2006"
    reading = "the relaxation"
    cost = "L²N"

    solver: Literal["swaps", "relaxation"] = "swaps"

    def select(
        self, outputs: PoolOutputs, size: int | None, judge: Judge, rng: np.random.Generator
    ) -> Selection:
        size = size or fifth(outputs)
        shared = contingency(outputs).d
        overlap = ratio(shared, np.diag(shared))
        costs = (overlap + overlap.T) / 2
        np.fill_diagonal(costs, np.diag(shared) / outputs.row_weights.sum())
        # In order of merit, so that argmin's first choice is the tie rule.
        costs = costs[np.ix_(judge.ranking, judge.ranking)]
        if self.solver == "swaps":
            chosen = _swapped(costs, _resized(costs, np.zeros(len(costs), dtype=bool), size))
        else:
            draws = (_resized(costs, draw, size) for draw in _roundings(costs, size, rng))
            chosen = min(draws, key=lambda x: x @ costs @ x)
        return Selection(judge.ranking[chosen])


def _flips(costs: Array, chosen: Array) -> Array:
    """What adding each outsider, or dropping each insider, adds to the total."""
    return np.asarray((np.diag(costs) + np.where(chosen, -2, 2) * (costs @ chosen)).round(12))


def _resized(costs: Array, chosen: Array, size: int) -> Array:
    chosen = chosen.copy()
    while (count := chosen.sum()) != size:
        chosen[np.where(chosen == (count > size), _flips(costs, chosen), np.inf).argmin()] ^= True
    return chosen


def _swapped(costs: Array, chosen: Array) -> Array:
    while not chosen.all():
        inside = np.flatnonzero(chosen)
        outside = np.flatnonzero(~chosen)
        flips = _flips(costs, chosen)
        change = flips[inside, None] + flips[outside] - 2 * costs[np.ix_(inside, outside)]
        out, into = np.unravel_index(change.round(10).argmin(), change.shape)
        if change[out, into] > -1e-10:
            break
        chosen[[inside[out], outside[into]]] = False, True
    return chosen


def _roundings(costs: Array, size: int, rng: np.random.Generator) -> Array:
    """Solve for V = UU' with unit rows in U, by an augmented Lagrangian, and draw 100 subsets."""
    from scipy.optimize import minimize

    n = len(costs)
    lift = np.column_stack([np.ones(n), np.eye(n)])
    goal, count = lift.T @ costs @ lift, lift.T @ lift
    factor = rng.normal(size=(n + 1, int(np.sqrt(2 * n)) + 2))

    def unit(flat: Array) -> tuple[Array, Array, float]:
        rows = flat.reshape(factor.shape)
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        rows = rows / lengths
        return rows, lengths, (rows * (count @ rows)).sum() - 4 * size

    def value(flat: Array, price: float) -> tuple[float, Array]:
        rows, lengths, excess = unit(flat)
        slope = 2 * (goal + (price + excess) * count) @ rows
        slope -= rows * (slope * rows).sum(axis=1, keepdims=True)
        return (rows * (goal @ rows)).sum() + price * excess + excess**2 / 2, (
            slope / lengths
        ).ravel()

    price = 0.0
    for _ in range(10):
        found = minimize(
            value, factor.ravel(), (price,), "L-BFGS-B", True, options={"maxiter": 100}
        )
        factor, _, excess = unit(found.x)
        price += excess
    signs = rng.normal(size=(100, factor.shape[1])) @ factor.T > 0
    return np.asarray(signs[:, 1:] == signs[:, :1])
