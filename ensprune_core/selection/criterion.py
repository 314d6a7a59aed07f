"""Whether a candidate is good enough against a reference, and whether it is better."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..interfaces import Objective
from ..models.pruned import PrunedEnsemble
from ..models.rows import SelectionData
from ..values import Array, PoolOutputs
from . import paired
from .candidate import Candidate

#: What a prediction loses against a reference: a function of the targets and of those two.
Excess = Callable[[PoolOutputs, Array, Array], float]
#: What it may be losing, given the noise: a function of the prediction and the number of members.
Bound = Callable[["Criterion", Array, int | None], float]


def standard_errors(count: float) -> Bound:
    """The loss, plus this many of its standard errors."""

    def bound(criterion: "Criterion", prediction: Array, size: int | None) -> float:
        def lost(kept: Array | slice = slice(None)) -> float:
            return criterion.lost(prediction, kept)

        return lost() + (count and count * paired.standard_error(lost, criterion.units))

    return bound


@attrs.frozen(eq=False, kw_only=True)
class Criterion:
    """Predictions are for all of a problem's rows, and are judged on `rows`.

    Attributes
    ----------
    excess, reference, allowed, bound
        It is met where the `bound` on the `excess` over the `reference` is at most `allowed`.
    targets, units
        For each of `rows`, the target with its weight, and the group or else the row itself.
    reads_labels : bool
        Whether a candidate is judged by its labels, where they are not its most probable classes.
    """

    excess: Excess
    reference: Array
    rows: Array
    targets: PoolOutputs
    units: Array
    allowed: float = 0.0
    bound: Bound = standard_errors(0)
    reads_labels: bool = False

    @classmethod
    def on(cls, data: SelectionData, rows: Array, **fields: Any) -> "Criterion":
        groups = data.dataset.units
        units = paired.units_of(len(rows), rows if groups is None else groups[rows])
        fields.setdefault("targets", data.targets.rows(rows))
        return cls(rows=rows, units=units, **fields)

    @classmethod
    def of_objective(
        cls, objective: Objective, data: SelectionData, rows: Array, full: Array, **fields: Any
    ) -> "Criterion":
        """An objective, against the prediction of the full model."""
        own = cls.on(data, rows, excess=excess_of(objective), reference=full, **fields)
        if data.pool.decides_otherwise and reads_only_labels(objective, own.targets, full[rows]):
            labels = PrunedEnsemble(data.pool, data.full_pool).decided(data.dataset.X, full)
            return attrs.evolve(own, reference=labels, reads_labels=True)
        return own

    def read(self, candidate: Candidate) -> Array:
        prediction = candidate.decided if self.reads_labels else candidate.prediction
        return prediction.reshape(self.reference.shape)

    def against(self, candidate: Candidate) -> "Criterion":
        return attrs.evolve(self, reference=self.read(candidate))

    def with_errors(self, count: float) -> "Criterion":
        return attrs.evolve(self, bound=standard_errors(count))

    @property
    def constant(self) -> Array:
        """The prediction that knows only how frequent each class is, or the mean target."""
        return np.broadcast_to(self.targets.prior, self.reference.shape)

    def lost(self, prediction: Array, kept: Array | slice = slice(None)) -> float:
        """On all of `rows`, or on those at the positions `kept`."""
        rows = self.rows[kept]
        return self.excess(self.targets.rows(kept), prediction[rows], self.reference[rows])

    def at_most(self, candidate: Candidate) -> float:
        return self.bound(self, self.read(candidate), len(candidate))

    def is_met(self, candidate: Candidate) -> bool:
        return self.at_most(candidate) <= self.allowed

    def is_beaten_by(self, candidate: Candidate) -> bool:
        return self.bound(self, self.read(candidate), None) < 0


def losses_of(objective: Objective, targets: PoolOutputs, prediction: Array) -> Array:
    """One loss for each regression target, or one for the classes."""
    if targets.n_classes or targets.y.ndim == 1:
        own = prediction if targets.n_classes else prediction.ravel()
        return np.array([objective.loss(targets, own)])
    bare = np.empty((0, targets.n_rows))
    pairs = zip(targets.y.T, prediction.reshape(targets.y.shape).T, strict=True)
    return np.array([objective.loss(attrs.evolve(targets, y=y, values=bare), p) for y, p in pairs])


def excess_of(objective: Objective, weights: Array | float = 1.0) -> Excess:
    """The mean over the targets, each times its weight."""

    def excess(targets: PoolOutputs, prediction: Array, reference: Array) -> float:
        own, other = (losses_of(objective, targets, one) for one in (prediction, reference))
        return float(np.mean((own - other) * weights))

    return excess


def reads_only_labels(objective: Objective, targets: PoolOutputs, probabilities: Array) -> bool:
    """Whether a loss, such as the error rate or F1, ignores how probable each label is."""
    if not targets.n_classes:
        return False
    labels = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
    return objective.loss(targets, labels) == objective.loss(targets, probabilities)
