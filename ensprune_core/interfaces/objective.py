"""What selection minimises."""

import abc
from typing import ClassVar

import numpy as np

from ..values import Array, PoolOutputs
from .component import Component


class Objective(Component):
    """The loss of a fused prediction; lower is better.

    Attributes:
        counts_errors: The loss is the share of wrong rows, so votes can be counted in bits.
    """

    kind = "objective"
    counts_errors: ClassVar[bool] = False

    @abc.abstractmethod
    def loss(self, outputs: PoolOutputs, prediction: Array) -> float:
        """Judge (N, C) class shares or (N,) values by `outputs.y` and `outputs.row_weights`."""

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        """Judge a stack of predictions. Override it to do so faster than a loop."""
        return np.array([self.loss(outputs, prediction) for prediction in predictions])

    def checked_losses(self, outputs: PoolOutputs, predictions: Array) -> Array:
        """`loss_many`, held to its contract."""
        losses = np.asarray(self.loss_many(outputs, predictions), dtype=float)
        if losses.shape != (len(predictions),):
            raise self.broke("shape", "must return one number a prediction")
        if not np.isfinite(losses).all():
            raise self.broke("finite", "gave a loss that is not finite on these rows")
        return losses
