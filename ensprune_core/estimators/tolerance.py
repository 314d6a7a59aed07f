"""The smallest model that is, with a stated confidence, about as good as the full pool."""

import math
import statistics
from typing import Any

import numpy as np

from ..interfaces import Objective, Refiner
from ..values import Array, EnspruneError, PoolOutputs, Selection, split_rows, warn
from .job import Job
from .request import report, stream

#: A method's default tolerance applies from this many judging rows.
ROWS_FOR_DEFAULT = 4000
_RESAMPLES = 200
_FEWEST_UNITS = 30


def wanted(job: Job) -> float | None:
    """The tolerance that applies: the user's, else the method's default where rows allow."""
    request, info = job.request, job.plan.info
    if (
        request.tolerance is not None
        or request.limited
        or job.in_sample
        or info.masked
        or not info.labelled
    ):
        return request.tolerance
    enough = job.targets.n_rows * _judging_share(job) >= ROWS_FOR_DEFAULT
    return request.method.default_tolerance if enough and info.size > 1 else None


def smallest_within(job: Job, tolerance: float) -> Selection:
    """Choose on one part of the rows and judge on the other.

    Sizes are tested from the largest down, stopping at the first that fails. In such a fixed
    sequence only the first size that truly loses too much can pass wrongly, so the confidence
    of one test is that of the whole rule.
    """
    request, info, targets = job.request, job.plan.info, job.targets
    if job.in_sample or info.masked or not info.labelled:
        raise EnspruneError("tolerance needs rows with targets that no member has seen.")
    rng = stream(request.random_state, "tolerance")
    strata = targets.y if targets.n_classes else np.zeros(targets.n_rows)
    choosing, judging = map(job.rows, split_rows(_judging_share(job), strata, rng, job.groups))
    test = _Test(judging, choosing.predict(None, judging), request.confidence, rng)
    tested: list[dict[str, Any]] = []
    passed, at = None, choosing.sizer()
    for size in (sizes := ladder(info.size, isinstance(job.plan.method, Refiner))):
        report("Testing sizes", len(tested), len(sizes))
        selection = at(size)
        lost, bound = test.lost(choosing.predict(selection, judging))
        tested.append({"size": len(selection), "lost": lost, "bound": bound})
        if bound > tolerance:
            break
        passed = selection
    record = {
        "tolerance": tolerance,
        "confidence": request.confidence,
        "rows": judging.targets.n_rows,
        "met": passed is not None,
        "tested": [{**t, "bound": t["bound"] if t["bound"] < np.inf else None} for t in tested],
    }
    if passed is None and tested:
        top = tested[0]
        cause = (
            f"{record['rows']} judging rows are too few to tell whether {top['size']} members "
            f"lose less than {tolerance:g}"
            if top["lost"] <= tolerance or top["bound"] == np.inf
            else f"Even {top['size']} members lose more than {tolerance:g}"
        ) + f" (lost {top['lost']:.4f}, at most {top['bound']:.4f})."
        if request.tolerance is None:
            return job.select(None).noting(note=f"{cause} The method's own size is used.")
        warn(f"{cause} The full pool is kept. Supply more rows, raise tolerance, or give a size.")
    return (passed or job.outputs.whole).noting(tolerance=record)


def ladder(n_members: int, coarse: bool) -> list[int]:
    """Falling sizes below the pool's: halving if `coarse`, else in steps of about 1.4."""
    steps = np.arange(1, 2 * math.log2(max(2, n_members)) + 2) * (1 if coarse else 0.5)
    sizes = {math.ceil(size) for size in n_members / 2**steps} | {1}
    return sorted(sizes - {n_members}, reverse=True)


def _judging_share(job: Job) -> float:
    return 0.5 if job.plan.method.needs_targets else 0.75


class _Test:
    """Upper confidence bounds on what a prediction loses against the full pool's."""

    def __init__(self, job: Job, full: Array, confidence: float, rng: np.random.Generator) -> None:
        self.targets: PoolOutputs = job.targets
        self.objective: Objective = job.plan.objective
        self.full, self.confidence = full, confidence
        units = np.arange(len(full)) if job.groups is None else job.groups
        self.units = np.unique(units, return_inverse=True)[1]
        self.seed = int(rng.integers(2**31))
        self.scale = 1.0
        if not job.plan.info.custom_objective and not self.targets.n_classes:
            # Squared error as a share of the target's variance: the loss in R squared.
            self.scale = self.objective.loss(
                self.targets, np.full(len(full), self.targets.prior[0])
            )

    def lost(self, prediction: Array) -> tuple[float, float]:
        """The loss beyond the full pool's, and its upper bound."""
        targets, n_units = self.targets, self.units.max() + 1
        lost = self._gap(targets, prediction)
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
        spread = np.std([self._gap(sample, prediction) for sample in resampled])
        # Losses are skewed, so the normal quantile is taken at half the stated risk.
        margin = statistics.NormalDist().inv_cdf((1 + self.confidence) / 2) * float(spread)
        # Agreement on every row proves only that rows which differ are rare.
        rare = -math.log(1 - self.confidence) / n_units if targets.n_classes else 0
        return lost, lost + max(margin, rare)

    def _gap(self, targets: PoolOutputs, prediction: Array) -> float:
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
        # The likeliest share of rows on which the small model is better, given that gap.
        share = (math.sqrt(max(0, b * b + 8 * rows * better * gap * (1 - gap))) - b) / (4 * rows)
        spread = math.sqrt(max(0, rows * (2 * share + gap * (1 - gap))))
        low, high = (low, gap) if rows * gap - (worse - better) - 0.5 > z * spread else (gap, high)
    return high
