"""Fitting a pool."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import Array
from .component import Component


class PoolBuilder(Component):
    """Fits a pool that some adapter accepts."""

    kind = "pool"
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")

    @abc.abstractmethod
    def fit(
        self, X: Any, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        """Return a fitted ensemble, or a list of fitted models, for one of `tasks`."""

    def template(self, task: str) -> Any:
        """The unfitted scikit-learn estimator that `fit` wraps, if any. It lends its input tags."""
        return None
