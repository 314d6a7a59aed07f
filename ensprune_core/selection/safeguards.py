"""Whether a smaller classifier keeps the full one's ranking and probabilities.

Accuracy notices neither, and a rare class has too few rows for its labels to tell. So the full
model's probabilities stand in for the labels, which makes every row count.
"""

from collections.abc import Callable

import attrs
import numpy as np

from ..values import Array, PoolOutputs
from . import paired
from .rare_classes import rarest_class

#: The part of each score that a smaller model may lose.
_ALLOWED = {"brier": 0.01, "ranking": 0.01, "top rows": 0.06, "balanced accuracy": 0.015}
#: Halving is forgiven this many times as much, since otherwise nothing is pruned.
_FOR_HALVING = 4
_FEWEST_TOP_ROWS = 30


@attrs.frozen(eq=False)
class Safeguard:
    """The full model's probabilities for some rows, and the weights and classes of those rows."""

    full: Array
    targets: PoolOutputs
    #: Whether a class that no row has is left aside, as a saved label for "no answer" would be.
    skips_absent: bool = False

    @property
    def frequencies(self) -> Array:
        if self.targets.has("y"):
            prior = self.targets.prior
            return np.where((prior == 0) & self.skips_absent, prior[prior > 0].mean(), prior)
        return np.asarray(np.average(self.full, axis=0, weights=self.targets.row_weights))

    @property
    def has_rare_class(self) -> bool:
        return rarest_class(self.frequencies) is not None

    @property
    def has_few_rare_rows(self) -> bool:
        """Whether there are too few of them for any of these checks to be trusted far."""
        return self.has_rare_class and self.frequencies.min() * len(self.full) < _FEWEST_TOP_ROWS

    def stays_close(self, small: Array, is_first: bool) -> bool:
        """Whether `small` loses little, if the full model's probabilities are the truth."""
        losses = self._losses(self.full, small, slice(None))
        if (rarest := rarest_class(self.frequencies)) is not None:
            scores = self.full[:, rarest]
            count = max(_FEWEST_TOP_ROWS, int(2 * self.frequencies[rarest] * len(scores)))
            top = scores > np.sort(scores)[-min(count + 1, len(scores))]
            if top.any():
                kept = _average_precision(top, small[:, rarest], self.targets.row_weights)
                losses["top rows"] = 1 - kept
        return all(
            lost <= _ALLOWED[key] * (_FOR_HALVING if is_first else 1)
            for key, lost in losses.items()
        )

    def is_no_worse(self, small: Array, rows: Array, groups: Array | None) -> bool:
        """Whether the labels of `rows` show that it loses little, by two standard errors."""
        truth, units = (
            np.eye(self.full.shape[1])[self.targets.y],
            paired.units_of(len(rows), groups),
        )
        if units.max() + 1 < paired.FEWEST_UNITS:
            return False
        samples = [self._losses(truth, small, rows[kept]) for kept in paired.jackknife_rows(units)]
        return all(
            lost + 2 * paired.jackknife_error([sample[key] for sample in samples]) <= _ALLOWED[key]
            for key, lost in self._losses(truth, small, rows).items()
        )

    def _losses(self, truth: Array, small: Array, rows: Array | slice) -> dict[str, float]:
        """What `small` loses of each score against the full model, as a part of that score."""
        rarest, weights = int(self.frequencies.argmin()), self.targets.row_weights[rows]
        truth, small, full = truth[rows], small[rows], self.full[rows]
        mass = weights @ truth

        def lost(score: Callable[[Array], float]) -> float:
            return float(1 - score(small) / own) if (own := score(full)) else 0.0

        def brier(guess: Array) -> float:
            return float(weights @ (guess * (guess - 2 * truth)).sum(axis=1) / weights.sum() + 1)

        def balanced_accuracy(guess: Array) -> float:
            labels = guess.argmax(axis=1)
            hits = np.bincount(labels, weights * truth[np.arange(len(truth)), labels], len(mass))
            return float(np.mean(hits[mass > 0] / mass[mass > 0]))

        losses = {
            "brier": (brier(small) - brier(full)) / (brier(mass / mass.sum()) or 1),
            "ranking": lost(lambda p: _average_precision(truth[:, rarest], p[:, rarest], weights)),
        }
        if len(mass) > 2:
            losses["balanced accuracy"] = lost(balanced_accuracy)
        return losses


def _average_precision(truth: Array, scores: Array, weights: Array) -> float:
    """Of rows that are each positive with the probability `truth`."""
    rank = np.unique(-scores, return_inverse=True)[1]
    hits, rows = np.bincount(rank, weights * truth), np.bincount(rank, weights)
    precision = hits.cumsum() / np.maximum(rows.cumsum(), 1e-300)
    return float(hits @ precision / hits.sum()) if hits.any() else 0.0
