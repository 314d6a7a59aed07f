"""The functions from an ensemble's summed scores to its prediction."""

from collections.abc import Callable

import numpy as np

from .arrays import Array, shares

LINKS: dict[str, Callable[[Array], Array]] = {
    "identity": lambda total: total,
    "exp": np.exp,
    "logistic": lambda total: 0.5 + 0.5 * np.tanh(total / 2),
    "softmax": lambda total: shares(np.exp(total - total.max(axis=-1, keepdims=True))),
    "softplus": lambda total: np.logaddexp(0, total),
    "signed-square": lambda total: total * np.abs(total),
    "step": lambda total: (total > 0).astype(float),
    # The second score is the log of a standard deviation.
    "mean-variance": lambda total: np.stack([total[..., 0], np.exp(2 * total[..., 1])], axis=-1),
}


def linked(link: str, total: Array, classification: bool) -> Array:
    """From scores of shape (..., n_samples, n_scores) to class probabilities or values.

    A single score becomes the probabilities of two classes, or one value per row.
    """
    prediction = LINKS[link](total)
    if prediction.shape[-1] > 1 or (classification and link == "softmax"):
        return prediction
    if classification:
        return np.concatenate([1 - prediction, prediction], axis=-1)
    return prediction[..., 0]
