"""Fitting a pool."""

import abc
from typing import Any, ClassVar

import numpy as np

from ..values import Array
from ..values.hints import Features
from .component import Component


class PoolBuilder(Component):
    """Fits a pool that some adapter accepts."""

    kind = "pool"
    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")

    @abc.abstractmethod
    def fit(
        self, X: Features, y: Array, task: str, row_weights: Array | None, rng: np.random.Generator
    ) -> Any:
        """Train a pool.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.
        y : ndarray of shape (n_samples,)
            Labels or values.
        task : "classification" or "regression"
            One of `tasks`.
        row_weights : ndarray of shape (n_samples,) or None
            Sample weights.
        rng : numpy.random.Generator
            The only source of randomness.

        Returns
        -------
        object
            A fitted ensemble, or a list of fitted models.
        """

    def template(self, task: str) -> Any:
        """Give the unfitted scikit-learn estimator that `fit` trains, for its input tags.

        Parameters
        ----------
        task : "classification" or "regression"
            One of `tasks`.

        Returns
        -------
        estimator or None
            None if there is no such estimator.
        """
        return None
