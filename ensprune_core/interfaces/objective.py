"""What selection minimises."""

import abc
from typing import ClassVar

import numpy as np

from ..values import Array, PoolOutputs
from .component import Component


class Objective(Component):
    """The loss of a fused prediction; lower is better.

    An objective about one of two classes names it in a field `positive`. Where that is None, no
    class is called 1 and the first class is rare, ensprune fills in that class.

    Attributes
    ----------
    counts_errors : bool
        Whether the loss is the error rate, so that votes can be counted in bits.
    negates_score : bool
        Whether the loss is minus a score, such as the AUC. Reports then show that score.
    """

    kind = "objective"
    counts_errors: ClassVar[bool] = False
    negates_score: ClassVar[bool] = False

    @abc.abstractmethod
    def loss(self, outputs: PoolOutputs, prediction: Array) -> float:
        """Score one prediction.

        Parameters
        ----------
        outputs : PoolOutputs
            Supplies `y` and `row_weights`.
        prediction : ndarray of shape (n_samples, n_classes) or (n_samples,)
            Class probabilities or values.

        Returns
        -------
        float
            The loss.
        """

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        """Score several predictions. Override it to do so faster than a loop.

        Parameters
        ----------
        outputs : PoolOutputs
            Supplies `y` and `row_weights`.
        predictions : ndarray of shape (n_predictions, n_samples[, n_classes])
            Class probabilities or values.

        Returns
        -------
        ndarray of shape (n_predictions,)
            The loss of each.
        """
        return np.array([self.loss(outputs, prediction) for prediction in predictions])

    def checked_losses(self, outputs: PoolOutputs, predictions: Array) -> Array:
        """Call `loss_many`, and check that its result keeps the contract.

        Parameters
        ----------
        outputs : PoolOutputs
            Supplies `y` and `row_weights`.
        predictions : ndarray of shape (n_predictions, n_samples[, n_classes])
            Class probabilities or values.

        Returns
        -------
        ndarray of shape (n_predictions,)
            The loss of each.
        """
        losses = np.asarray(self.loss_many(outputs, predictions), dtype=float)
        if losses.shape != (len(predictions),):
            raise self.broke("shape", "must return one number per prediction")
        if not np.isfinite(losses).all():
            raise self.broke("finite", "gave a loss that is not finite on these rows")
        return losses
