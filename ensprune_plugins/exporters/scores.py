"""How the leaves' sum becomes a prediction, which every format has to spell out."""

import math
from collections.abc import Callable

import attrs
import numpy as np

from ensprune_core import Array, Tree, TreeEnsemble, TreePool

_INVERSES: dict[str, Callable[[float], float]] = {
    "step": lambda _: 0.0,
    "exp": math.log,
    "softplus": lambda value: math.log(math.expm1(value)),
    "signed-square": math.sqrt,
}


@attrs.frozen(eq=False)
class Scores:
    """The prediction is the link of `sum of the leaves / divisor + intercept`.

    A forest of two classes keeps only the second one's probability.
    """

    trees: list[Tree]
    divisor: int
    intercept: Array
    link: str
    n_classes: int
    threshold: float

    @classmethod
    def of(cls, model: TreeEnsemble) -> "Scores":
        trees, intercept = [tree.compact() for tree in model], model.intercept
        n_classes = 0 if model.classes is None else len(model.classes)
        if model.merge == "mean" and n_classes == 2:
            trees = [attrs.evolve(t, values=t.values[:, 1:]) for t in trees]
            intercept = intercept[1:]
        divisor = len(model.members) if model.merge == "mean" else 1
        threshold = 0.5 if model.threshold is None else model.threshold
        return cls(trees, divisor, intercept, model.link, n_classes, threshold)

    @property
    def width(self) -> int:
        return len(self.intercept)

    @property
    def is_binary(self) -> bool:
        """Whether one score stands for two classes."""
        return self.width == 1 and self.n_classes == 2

    @property
    def cut(self) -> float:
        """The score above which the second of two classes is predicted."""
        if self.link in _INVERSES:
            return _INVERSES[self.link](self.threshold)
        if self.link != "identity":
            return self.odds
        # Votes can lie right on the threshold, and 32 bits must leave them on the same side of it.
        votes = np.float32(exact := self.threshold * self.divisor)
        cut = votes / np.float32(self.divisor)
        return float(np.nextafter(cut, np.float32(0)) if float(votes) > exact else cut)

    @property
    def odds(self) -> float:
        """The logarithm of the threshold's odds."""
        threshold = min(max(self.threshold, 1e-30), 1 - 1e-16)
        return math.log(threshold / (1 - threshold))

    @property
    def lead_factor(self) -> int:
        """What a forest adds to the second of two classes, it takes from the first."""
        return 2 if self.is_binary and self.link == "identity" else 1

    def predict(self, scores: Array) -> Array:
        pool = TreePool(members=[], apply=list, classification=self.n_classes > 0, link=self.link)
        return pool.predict(scores.astype(float)).reshape(len(scores), -1)

    def decide(self, scores: Array) -> Array:
        """The position of each row's class."""
        if self.n_classes != 2:
            return np.asarray(scores.argmax(axis=1))
        margin = scores[:, 0] if self.is_binary else scores[:, 1] - scores[:, 0]
        return np.asarray(margin > np.float32(self.cut), dtype=int)


def missing_ranges(trees: TreeEnsemble) -> Array:
    """The lowest and highest number that counts as missing: a row for each feature, or for all."""
    ranges = np.tile([np.inf, -np.inf], (trees.n_features, 1))
    ranges[list(trees.missing_values)] = list(trees.missing_values.values())
    return ranges[:1] if (ranges == ranges[0]).all() else ranges
