"""The smallest model that is, with a stated confidence, about as good as the full pool."""

import math
import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.rows import SelectionData
from ..interfaces import Objective
from ..registry import resolve
from ..values import Array, PoolOutputs, Selection, warn
from ..values.outputs import stacked_targets
from ..values.progress import steps

#: A method's default tolerance applies from this many test rows.
ROWS_FOR_DEFAULT = 4000
_RESAMPLES = 200
_FEWEST_UNITS = 30


def falling_sizes(n_members: int, coarse: bool) -> list[int]:
    """The sizes to try below the pool's: halving if `coarse`, else in steps of about 1.4."""
    powers = np.arange(1, 2 * math.log2(max(2, n_members)) + 2) * (1 if coarse else 0.5)
    sizes = {math.ceil(size) for size in n_members / 2**powers} | {1}
    return sorted(sizes - {n_members}, reverse=True)


def why_unmet(record: dict[str, Any]) -> str:
    tolerance, (size, lost, bound) = record["tolerance"], record["tested"][0].values()
    cause = (
        f"{record['rows']} rows are too few to tell whether {size} members lose less than"
        if lost <= tolerance or bound is None
        else f"Even {size} members lose more than"
    )
    return f"{cause} {tolerance:g} (lost {lost:.4f}, at most {bound or math.inf:.4f})."


def warn_unmet(record: dict[str, Any]) -> None:
    advice = "Supply more rows, raise tolerance, or give a size."
    warn(f"{why_unmet(record)} The full pool is kept. {advice}")


def reads_only_labels(objective: Objective, targets: PoolOutputs, probabilities: Array) -> bool:
    """Whether a loss, such as the error rate or F1, ignores how probable each label is."""
    labels = np.eye(probabilities.shape[1])[probabilities.argmax(axis=1)]
    return objective.loss(targets, labels) == objective.loss(targets, probabilities)


class LossTest:
    """Upper confidence bounds on what a prediction loses against the full pool's."""

    def __init__(
        self,
        data: SelectionData,
        full: Array,
        objective: Objective,
        confidence: float,
        rng: np.random.Generator,
    ) -> None:
        self.targets, self.objective = stacked_targets(data.targets), objective
        self.n_rows, self.confidence, width = len(full), confidence, data.info.n_targets
        self.full = full.ravel() if width > 1 else full
        units = np.arange(len(full)) if data.dataset.groups is None else data.dataset.groups
        self.units = np.unique(units, return_inverse=True)[1].repeat(width)
        self.seed = int(rng.integers(2**31))
        self.scale = 1.0
        if objective == resolve("squared-error", Objective):
            # As a fraction of the target's variance, it is the loss in R².
            self.scale = objective.loss(self.targets, np.tile(data.targets.prior, len(full)))

    def smallest_within(
        self,
        tolerance: float,
        sizes: list[int],
        select: Callable[[int], Selection],
        predict: Callable[[Selection], Array],
    ) -> tuple[Selection | None, dict[str, Any]]:
        """The smallest selection that passes, if any, and a record of the tests.

        Sizes are tested from the largest down, stopping at the first that fails. In such a fixed
        sequence only the first size that truly loses too much can pass wrongly, so the confidence
        of one test is that of the whole rule.
        """
        passed, tested = None, []
        with steps("Testing sizes", len(sizes)) as advance:
            for selection in map(select, sizes):
                lost, bound = self.lost(predict(selection).reshape(self.full.shape))
                finite = bound if bound < np.inf else None
                tested.append({"size": len(selection), "lost": lost, "bound": finite})
                if bound > tolerance:
                    break
                passed = selection
                advance()
        record = {"tolerance": tolerance, "confidence": self.confidence, "rows": self.n_rows}
        return passed, record | {"met": passed is not None, "tested": tested}

    def lost(self, prediction: Array) -> tuple[float, float]:
        """The loss beyond the full pool's, and its upper bound."""
        targets, n_units = self.targets, self.units.max() + 1
        lost = self._excess(targets, prediction)
        if (
            self.objective.counts_errors
            and n_units == targets.n_rows
            and not np.ptp(targets.row_weights)
        ):
            small, full = (p.argmax(axis=1) == targets.y for p in (prediction, self.full))
            return lost, paired_bound(
                int((full & ~small).sum()), int((small & ~full).sum()), n_units, self.confidence
            )
        if n_units < _FEWEST_UNITS:
            return lost, np.inf
        rng = np.random.default_rng(self.seed)
        draws = (
            np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
            for _ in range(_RESAMPLES)
        )
        resampled = (targets.adding(row_weights=targets.row_weights * d[self.units]) for d in draws)
        spread = np.std([self._excess(sample, prediction) for sample in resampled])
        # Losses are skewed, so the normal quantile is taken at half the stated risk.
        margin = statistics.NormalDist().inv_cdf((1 + self.confidence) / 2) * float(spread)
        # Agreement on every row proves only that rows which differ are rare.
        rare = -math.log(1 - self.confidence) / n_units if targets.n_classes else 0
        return lost, lost + max(margin, rare)

    def _excess(self, targets: PoolOutputs, prediction: Array) -> float:
        small, full = (self.objective.loss(targets, p) for p in (prediction, self.full))
        return float((small - full) / (self.scale or 1.0))


def paired_bound(worse: int, better: int, rows: int, confidence: float) -> float:
    """An upper bound on the difference of two error rates measured on the same rows.

    It inverts Tango's score test, with a continuity correction.
    """
    z = statistics.NormalDist().inv_cdf(confidence)
    low, high = (worse - better) / rows, 1.0
    for _ in range(40):
        gap = (low + high) / 2
        b = -worse - better + (2 * rows - worse + better) * gap
        # The likeliest fraction of rows on which the small model is better, given that gap.
        fraction = (math.sqrt(max(0, b * b + 8 * rows * better * gap * (1 - gap))) - b) / (4 * rows)
        spread = math.sqrt(max(0, rows * (2 * fraction + gap * (1 - gap))))
        low, high = (low, gap) if rows * gap - (worse - better) - 0.5 > z * spread else (gap, high)
    return high
