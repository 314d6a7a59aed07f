"""The common losses, for a whole stack of predictions at once."""

import abc

import attrs
import numpy as np
from attrs.validators import ge, gt, lt

from ensprune_core import Array, EnspruneError, Objective, PoolInfo, PoolOutputs, shares


class Stacked(Objective):
    """An objective that is written for many predictions, of which one is a special case."""

    cost = "NC"

    def declines(self, info: PoolInfo) -> str | None:
        wanted = "regression" if info.classes is None else "classification"
        return None if wanted in self.tasks else f"does not apply to {wanted}"

    def loss(self, outputs: PoolOutputs, prediction: Array) -> float:
        return float(self.loss_many(outputs, prediction[None])[0])


class _RowMean(Stacked):
    """A weighted mean of one loss per row."""

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        weights = self.weights(outputs)
        return np.asarray(self.row_losses(outputs.y, predictions) @ weights / weights.sum())

    def weights(self, outputs: PoolOutputs) -> Array:
        return outputs.row_weights

    @abc.abstractmethod
    def row_losses(self, y: Array, predictions: Array) -> Array: ...


@attrs.define(kw_only=True)
class Error(_RowMean):
    """The fraction of wrong rows. The default for classes."""

    tasks = ("classification", "additive")
    counts_errors = True

    def row_losses(self, y: Array, predictions: Array) -> Array:
        return np.asarray(predictions.argmax(axis=-1) != y)


@attrs.define(kw_only=True)
class BalancedError(Error):
    """The mean of the classes' error rates: one less the balanced accuracy."""

    counts_errors = False

    def weights(self, outputs: PoolOutputs) -> Array:
        return shares(outputs.row_weights / np.maximum(outputs.prior[outputs.y], 1e-300))


@attrs.define(kw_only=True)
class Brier(_RowMean):
    """The squared distance of the class probabilities from the truth."""

    tasks = ("classification", "additive")
    reference = "Brier 1950"

    def row_losses(self, y: Array, predictions: Array) -> Array:
        squares = np.einsum("mnc,mnc->mn", predictions, predictions)
        return np.asarray(squares - 2 * predictions[:, np.arange(len(y)), y] + 1)


@attrs.define(kw_only=True)
class LogLoss(_RowMean):
    """Minus the log of the true class's probability, which is floored at machine precision."""

    tasks = ("classification", "additive")

    def row_losses(self, y: Array, predictions: Array) -> Array:
        return -np.log(np.maximum(predictions[:, np.arange(len(y)), y], np.finfo(float).eps))


@attrs.define(kw_only=True)
class SquaredError(_RowMean):
    """The mean squared error. The default for regression."""

    tasks = ("regression", "additive")

    def row_losses(self, y: Array, predictions: Array) -> Array:
        return np.asarray((predictions - y) ** 2)


@attrs.define(kw_only=True)
class RootMeanSquaredError(SquaredError):
    """The root of the mean squared error, in the target's units."""

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        return np.asarray(np.sqrt(super().loss_many(outputs, predictions)))


@attrs.define(kw_only=True)
class MeanAbsoluteError(_RowMean):
    """The mean absolute error, in the target's units."""

    tasks = ("regression", "additive")

    def row_losses(self, y: Array, predictions: Array) -> Array:
        return np.asarray(np.abs(predictions - y))


@attrs.define(kw_only=True)
class Pinball(_RowMean):
    """The loss of a prediction of the `quantile` of the target."""

    tasks = ("regression", "additive")

    quantile: float = attrs.field(default=0.5, validator=[gt(0), lt(1)])

    def row_losses(self, y: Array, predictions: Array) -> Array:
        return np.asarray((y - predictions) * (self.quantile - (y < predictions)))


class _Deviance(_RowMean):
    """Predictions are floored at machine precision."""

    tasks = ("regression", "additive")
    power: float

    def row_losses(self, y: Array, predictions: Array) -> Array:
        from scipy.special import xlogy

        power, mean = self.power, np.maximum(predictions, np.finfo(float).eps, dtype=float)
        if y.min() < 0 or (power >= 2 and y.min() == 0):
            raise EnspruneError(f"'{self}' is not defined for a target of {y.min():g}.")
        if power == 1:
            return np.asarray(2 * (xlogy(y, y / mean) - y + mean))
        if power == 2:
            return np.asarray(2 * (np.log(mean / y) + y / mean - 1))
        a, b = 1 - power, 2 - power
        return np.asarray(2 * (y**b / (a * b) - y * mean**a / a + mean**b / b))


@attrs.define(kw_only=True)
class PoissonDeviance(_Deviance):
    """The mean Poisson deviance, for counts."""

    power = 1.0


@attrs.define(kw_only=True)
class GammaDeviance(_Deviance):
    """The mean gamma deviance, for positive amounts."""

    power = 2.0


@attrs.define(kw_only=True)
class TweedieDeviance(_Deviance):
    """The mean Tweedie deviance. A `power` between 1 and 2 suits amounts that are often 0."""

    power: float = attrs.field(default=1.5, validator=ge(1))


@attrs.define(kw_only=True)
class CalibrationError(Stacked):
    """The expected calibration error: how far the predicted class's probability is from accuracy.

    The rows go into `bins` bins of equal width by that probability, and each counts by its rows.
    """

    tasks = ("classification", "additive")
    reference = "Guo et al. 2017"

    bins: int = attrs.field(default=15, validator=ge(1))

    def loss_many(self, outputs: PoolOutputs, predictions: Array) -> Array:
        confidence, count = predictions.max(axis=-1), len(predictions)
        gaps = (confidence - (predictions.argmax(axis=-1) == outputs.y)) * outputs.row_weights
        bins = (np.ceil(confidence * self.bins) - 1).clip(0, self.bins - 1).astype(np.intp)
        bins += self.bins * np.arange(count)[:, None]
        sums = np.bincount(bins.ravel(), gaps.ravel(), count * self.bins).reshape(count, -1)
        return np.asarray(np.abs(sums).sum(axis=1) / outputs.row_weights.sum())
