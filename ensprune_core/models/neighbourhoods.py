"""A fitted dynamic router: the selection rows, and what it learned of the members there."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..interfaces import DynamicRouter
from ..values import Array, PoolOutputs, blocks, take_rows
from ..values.arrays import count_rows
from ..values.columns import transformed
from ..values.errors import as_input_error
from ..values.stored import Stored

#: From a member's number and some rows, its outputs for those.
Ask = Callable[[int, Any], PoolOutputs]


@attrs.frozen(eq=False, slots=False)
class Neighbourhoods(Stored):
    """`search` finds selection rows, whose classes are `y`. `members` are those that may vote."""

    router: DynamicRouter
    search: Any
    learned: dict[str, Any]
    members: Array
    y: Array

    def weights(self, X: Any, ask: Ask) -> tuple[Array, PoolOutputs | None]:
        """Each member's weight for each row, with the answers that were needed to find them."""
        near, answers, found = nearest(self.search, X, self.router.k), None, []
        if self.router.asks_all:
            each = [ask(member, X) for member in self.members]
            names = filter(each[0].has, ("labels", "probabilities"))
            arrays: Any = {
                name: np.concatenate([getattr(own, name) for own in each]) for name in names
            }
            answers = PoolOutputs(classes=each[0].classes, **arrays)
        for rows in blocks(len(near), near.shape[1] * len(self.members)):
            found.append(
                self.router.weigh(self.learned, near[rows], answers and answers.rows(rows))
            )
        weights = np.concatenate(found).astype(float)
        if weights.shape != (shape := (len(near), len(self.members))) or not (weights >= 0).all():
            raise self.router.broke("shape", f"must give weights of 0 or more, of shape {shape}")
        weights[~weights.any(axis=1)] = 1
        return weights, answers

    def votes(self, X: Any, ask: Ask, n_classes: int) -> Array:
        """The weight that each class gets."""
        (weights, answers), total = self.weights(X, ask), np.zeros((count_rows(X), n_classes))
        for place, own in enumerate(np.ascontiguousarray(weights.T)):
            if not len(rows := np.flatnonzero(own)):
                continue
            if answers is None:
                labels = ask(self.members[place], take_rows(X, rows)).labels[0]
            else:
                labels = answers.labels[place, rows]
            total[rows, labels] += own[rows]
        return total

    def plain_votes(self, X: Any, n_classes: int) -> Array:
        """The part of the neighbours in each class, which needs no member."""
        return np.asarray(np.eye(n_classes)[self.y[nearest(self.search, X, self.router.k)]].mean(1))


def nearest(search: Any, X: Any, k: int) -> Array:
    """With None for `X`, the nearest other rows to each that the search was fitted on."""
    *steps, last = search if hasattr(search, "steps") else [search]
    X = None if X is None else transformed(steps, X)
    with as_input_error(last):
        return np.asarray(last.kneighbors(X, k, return_distance=False))
