"""Judging refitted trees by the user's objective, which the refitting itself does not read."""

from typing import TYPE_CHECKING

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..data.rows import SelectionData
from ..interfaces import Objective
from ..values import Array, PoolOutputs, shares
from ..values.outputs import stacked_targets
from ..values.randomness import stream
from . import paired
from .applying import as_decided, decides_otherwise
from .rare_classes import rarest_class
from .tolerance import reads_only_labels

if TYPE_CHECKING:
    from .selector import Selector

#: A smaller model may give up this part of what the full one gains over a constant prediction.
_NEGLIGIBLE = 0.01
_DRAWN_ROWS = 20_000
#: Drawn regression targets get noise of this many standard deviations of the predictions.
_NOISE = 1 / 3


@attrs.define(eq=False)
class Contest:
    """Targets for `rows`, and the best prediction of them so far, which starts as the full model's.

    Where the rows have no targets, or the model was trained on them, targets are drawn from its
    own predictions.
    """

    objective: Objective
    targets: PoolOutputs
    rows: Array
    units: Array
    best: Array
    reads_labels: bool
    judged_by: str

    @classmethod
    def of(cls, selector: "Selector", data: SelectionData, rows: Array) -> "Contest":
        full, targets = data.pool.predict(data.dataset.X), data.targets
        units = paired.units_of(len(full), data.dataset.groups)
        if data.info.labelled and not are_training_rows(data):
            targets, judged_by = targets.rows(rows), "the rows' targets"
        else:
            rng = stream(selector.options.random_state, "targets")
            rows = np.tile(rows, max(1, _DRAWN_ROWS // len(rows)))
            targets = attrs.evolve(targets.rows(rows), y=_drawn(full[rows], targets.n_classes, rng))
            judged_by = "targets drawn from the full model's predictions, for want of unseen ones"
        objective, units = selector.objective, paired.units_of(len(rows), units[rows])
        labels = decides_otherwise(data) and reads_only_labels(objective, targets, full[rows])
        full = as_decided(data.pool, data.dataset.X, full) if labels else full
        return cls(objective, targets, rows, units, full, labels, judged_by)

    @property
    def has_rare_class(self) -> bool:
        return bool(self.targets.n_classes) and rarest_class(self.targets.prior) is not None

    def keeps_up(self, prediction: Array, is_first: bool) -> bool:
        """Whether it is about as good as the best so far. The first passes if in doubt."""
        constant = np.broadcast_to(self.targets.prior, self.best.shape)
        slack = _NEGLIGIBLE * abs(self._loss(constant) - self._loss(self.best))
        lost, error = self.lost(prediction, self.best)
        self.best = prediction if lost < 0 else self.best
        return bool(lost - 2 * error <= slack if is_first else lost + error <= slack)

    def lost(self, prediction: Array, other: Array) -> tuple[float, float]:
        """How much more `prediction` loses than `other`, and the standard error of that."""

        def excess(kept: Array | slice) -> float:
            return self._loss(prediction, kept) - self._loss(other, kept)

        return excess(slice(None)), paired.standard_error(excess, self.units)

    def _loss(self, prediction: Array, kept: Array | slice = slice(None)) -> float:
        targets, own = self.targets.rows(kept), prediction[self.rows[kept]]
        return self.objective.loss(
            stacked_targets(targets), own if targets.n_classes else own.ravel()
        )


def _drawn(full: Array, n_classes: int, rng: np.random.Generator) -> Array:
    if not n_classes:
        return np.asarray(full + _NOISE * full.std(axis=0) * rng.standard_normal(full.shape))
    below = shares(full.astype(float)).cumsum(axis=1)[:, :-1] < rng.random((len(full), 1))
    return np.asarray(below.sum(axis=1))
