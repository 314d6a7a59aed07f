"""Testing whether a smaller model is, with a stated confidence, about as good as the full pool."""

import math
import statistics
from typing import Any

import attrs
import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Objective
from ..registry import resolve
from ..values import Array, PoolOutputs, warn
from ..values.outputs import stacked_targets
from .paired import FEWEST_UNITS, paired_bound, units_of

#: A method's default tolerance applies from this many test rows.
ROWS_FOR_DEFAULT = 4000
_RESAMPLES = 200
_ASSUMPTION = "that no new row divides the members more than the worst of these rows does"


def falling_sizes(n_members: int, coarse: bool) -> list[int]:
    """The sizes to try below the pool's: halving if `coarse`, else in steps of about 1.4."""
    powers = np.arange(1, 2 * math.log2(max(2, n_members)) + 2) * (1 if coarse else 0.5)
    sizes = {math.ceil(size) for size in n_members / 2**powers} | {1}
    return sorted(sizes - {n_members}, reverse=True)


def reads_only_labels(objective: Objective, targets: PoolOutputs, probabilities: Array) -> bool:
    """Whether a loss, such as the error rate or F1, ignores how probable each label is."""
    if not targets.n_classes:
        return False
    labels = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
    return objective.loss(targets, labels) == objective.loss(targets, probabilities)


class LossTest:
    """Upper confidence bounds on what a prediction loses against the full pool's, on `rows`.

    Predictions are for all the rows of `data`.
    """

    def __init__(
        self,
        data: SelectionData,
        rows: Array,
        full: Array,
        objective: Objective,
        tolerance: float,
        confidence: float,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.tolerance, self.confidence = objective, tolerance, confidence
        self.rows, self.full, self.width = rows, full, data.info.n_targets
        targets, groups = data.targets.rows(rows), data.dataset.groups
        self.targets, self.constant = (
            stacked_targets(targets),
            np.broadcast_to(targets.prior, full.shape),
        )
        self.units = units_of(len(rows), None if groups is None else groups[rows]).repeat(
            self.width
        )
        self.outputs = data.known_outputs
        self.seed = int(rng.integers(2**31))
        self.tested: list[dict[str, Any]] = []
        self.scale, self.measure = 1.0, "accuracy" if objective.counts_errors else str(objective)
        if objective == resolve("squared-error", Objective):
            # As a fraction of the target's variance, it is the loss in R².
            self.scale, self.measure = objective.loss(self.targets, self._cut(self.constant)), "R²"

    def passes(self, size: int, prediction: Array) -> bool:
        lost, bound = self._lost(prediction.reshape(self.full.shape), size)
        self.tested.append({"size": size, "lost": lost, "bound": bound if bound < np.inf else None})
        return bound <= self.tolerance

    def is_better(self, prediction: Array) -> bool:
        """Whether it beats the full pool, with the stated confidence."""
        return self._lost(prediction.reshape(self.full.shape), None)[1] < 0

    def record(self, met: bool) -> dict[str, Any]:
        return {
            "tolerance": self.tolerance,
            "measure": self.measure,
            "confidence": self.confidence,
            "rows": len(self.rows),
            "met": met,
            "tested": self.tested,
        } | ({} if self.targets.n_classes else {"assumes": _ASSUMPTION})

    def why_unmet(self) -> str | None:
        size, lost, bound = self.tested[0].values()
        if bound is not None and bound <= self.tolerance:
            return None
        cause = (
            f"{len(self.rows)} rows are too few to tell whether {size} members lose less than"
            if lost <= self.tolerance or bound is None
            else f"Even {size} members lose more than"
        )
        return f"{cause} {self.tolerance:g} (lost {lost:.4f}, at most {bound or math.inf:.4f})."

    def warn_unmet(self) -> None:
        advice = "Supply more rows, raise tolerance, or give a size."
        warn(f"{self.why_unmet()} The full pool is kept. {advice}")

    def warn_if_trivial(self) -> None:
        lost = self._excess(self.targets, self._cut(self.constant), self._cut(self.full))
        if lost <= self.tolerance:
            constant, other = "the mean", ""
            if self.targets.n_classes:
                constant = "the commonest class"
                other = (
                    ", or pass an objective such as 'average_precision'"
                    * self.objective.counts_errors
                )
            warn(
                f"Always predicting {constant} would meet this tolerance too: it loses {lost:.4f} "
                f"in {self.measure}. So the result may be of no use. Lower the tolerance{other}."
            )

    def _cut(self, prediction: Array) -> Array:
        return prediction[self.rows].ravel() if self.width > 1 else prediction[self.rows]

    def _lost(self, prediction: Array, size: int | None) -> tuple[float, float]:
        """The loss beyond the full pool's, and its upper bound."""
        targets, n_units = self.targets, self.units.max() + 1
        small, full = self._cut(prediction), self._cut(self.full)
        lost = self._excess(targets, small, full)
        even = n_units == targets.n_rows and not np.ptp(targets.row_weights)
        if self.objective.counts_errors and even:
            right, rival = (p.argmax(axis=1) == targets.y for p in (small, full))
            worse, better = int((rival & ~right).sum()), int((right & ~rival).sum())
            return lost, paired_bound(worse, better, n_units, self.confidence)
        if n_units < FEWEST_UNITS:
            return lost, np.inf
        rng = np.random.default_rng(self.seed)
        draws = (
            np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
            for _ in range(_RESAMPLES)
        )
        resampled = (targets.row_weights * d[self.units] for d in draws)
        # A resample without the rare class says nothing about it.
        spread = np.std(
            [
                self._excess(targets.adding(row_weights=weights), small, full)
                for weights in resampled
                if not targets.n_classes or np.ptp(targets.y[weights > 0]) or not np.ptp(targets.y)
            ]
        )
        # Losses are skewed, so the normal quantile is taken at half the stated risk.
        margin = statistics.NormalDist().inv_cdf((1 + self.confidence) / 2) * float(spread)
        # A bootstrap cannot see absent rows, which may be this frequent and still not turn up.
        absent = -math.log(1 - self.confidence) / n_units
        if targets.n_classes:
            return lost, lost + max(margin, absent)
        return lost, self._with_worst_row(prediction, size, absent) + margin

    def _with_worst_row(self, prediction: Array, size: int | None, frequency: float) -> float:
        """The loss with more rows like the one, of all, on which the two models differ most.

        Where the members differ widely, those kept may have agreed with the rest by luck. So the
        difference is at least two standard errors of a mean of `size` members.
        """
        gaps, targets = np.abs(prediction - self.full), self.targets
        if size and self.outputs is not None and self.outputs.has("values"):
            spread = self.outputs.values.std(axis=0, ddof=1)
            gaps = np.maximum(gaps, 2 * spread * math.sqrt(1 / size - 1 / self.outputs.n_members))
        target = self.full.flat[gaps.argmax()]
        small = np.append(self._cut(prediction), target + gaps.max())
        full = np.append(self._cut(self.full), target)
        widened = attrs.evolve(
            targets,
            y=np.append(targets.y, target),
            values=np.empty((0, len(full))),
            row_weights=np.append(targets.row_weights, frequency * targets.row_weights.sum()),
        )
        return max(self._excess(widened, small, full), self._excess(targets, small[:-1], full[:-1]))

    def _excess(self, targets: PoolOutputs, small: Array, full: Array) -> float:
        lost = self.objective.loss(targets, small) - self.objective.loss(targets, full)
        return float(lost / (self.scale or 1.0))
