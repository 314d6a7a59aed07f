"""Between a model and what is wrapped around it."""

import abc
from typing import Any, ClassVar

from ..values import Array
from ..values.hints import Features
from .component import Component


class Wrapper(Component):
    """Base class for taking ensembles out of a meta-estimator, and putting smaller ones back.

    Whatever the meta-estimator learned itself is kept, unless `refit` renews it.

    Attributes
    ----------
    transparent : bool
        Whether it holds one model and predicts just what that model does, after `preprocessing`.
    trusted_types : tuple of str
        Full names of the classes and functions that `load` may rebuild for it. A `*` stands for
        anything that is defined in the modules that match.
    """

    kind = "wrapper"
    transparent: ClassVar[bool] = False
    trusted_types: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def accepts(self, model: Any) -> bool:
        """Tell whether a model is such a meta-estimator, without importing its library.

        Parameters
        ----------
        model : object
            Anything.

        Returns
        -------
        bool
            Whether this wrapper handles it.
        """

    @abc.abstractmethod
    def unwrap(self, model: Any) -> list[Any]:
        """Take out the models that it predicts with.

        Parameters
        ----------
        model : object
            A meta-estimator that this wrapper accepts.

        Returns
        -------
        list
            The inner models, which may be wrapped in turn.
        """

    @abc.abstractmethod
    def rewrap(self, model: Any, inner: list[Any]) -> Any:
        """Put other models in their place.

        Parameters
        ----------
        model : object
            A meta-estimator that this wrapper accepts.
        inner : list
            One model for each that `unwrap` gives. A transparent wrapper is also given `[None]`,
            and must accept the result as a `model` again.

        Returns
        -------
        object
            A copy that refers to none of the old inner models. `model` itself is not modified.
        """

    def refit(self, model: Any, original: Any, X: Features, row_weights: Array | None) -> None:
        """Renew, in place, what was learned from the old inner models' scores. Nothing by default.

        Parameters
        ----------
        model : object
            A deep copy of what `rewrap` returned.
        original : object
            The meta-estimator that it should imitate.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples, which may be the training rows.
        row_weights : ndarray of shape (n_samples,) or None
            Sample weights.
        """

    def preprocessing(self, model: Any) -> list[Any]:
        """List what the rows go through before they reach the inner models.

        Parameters
        ----------
        model : object
            A meta-estimator that this wrapper accepts.

        Returns
        -------
        list
            Fitted objects with a `transform` method, in order. None by default.
        """
        return []

    def targets(self, model: Any, y: Array) -> list[Array]:
        """Convert targets to those that each inner model predicts.

        Parameters
        ----------
        model : object
            A meta-estimator that this wrapper accepts.
        y : ndarray of shape (n_samples,) or (n_samples, n_targets)
            Targets of the meta-estimator.

        Returns
        -------
        list of ndarray
            One array for each inner model. By default `y` itself.
        """
        return [y] * len(self.unwrap(model))

    def threshold(self, model: Any) -> float | None:
        """Tell whether the meta-estimator only moves the decision of one inner classifier.

        Parameters
        ----------
        model : object
            A meta-estimator that this wrapper accepts.

        Returns
        -------
        float or None
            The inner model's probability above which the second of two classes is predicted. By
            default None.
        """
        return None

    def example(self, inner: Any, X: Array, y: Array) -> Any:
        """Fit a meta-estimator of this kind, for the contract checks.

        Parameters
        ----------
        inner : estimator
            An unfitted forest classifier to wrap.
        X : ndarray of shape (n_samples, n_features)
            Training rows.
        y : ndarray of shape (n_samples,)
            Their labels, of two classes.

        Returns
        -------
        object or None
            The model, or None to skip those checks.
        """
        return None
