"""The uncertainty of a difference between two models that are scored on the same rows."""

import math
import statistics
import warnings
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..values import Array, EnspruneError, PoolOutputs

#: With fewer rows or groups than this, a standard error is not to be trusted.
FEWEST_UNITS = 30
_PARTS = 100
_TINY = 1e-15


def units_of(n_rows: int, groups: Array | None) -> Array:
    """The independent unit of each row, counted from 0: its group, or else the row itself."""
    return np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]


def jackknife_rows(units: Array) -> Iterator[Array]:
    """The rows that remain as each of up to 100 random parts of the units is left out."""
    parts = (np.random.default_rng(0).permutation(units.max() + 1) % _PARTS)[units]
    return (np.flatnonzero(parts != part) for part in range(parts.max() + 1))


def jackknife_error(values: Array | Sequence[float]) -> float:
    """The standard error of a statistic, from its values on the `jackknife_rows`."""
    return float(np.sqrt(len(values) - 1) * np.std(values))


def standard_error(statistic: Callable[[Array], float], units: Array) -> float:
    """Of a function of some rows. It is infinite where the rows are too few to tell."""
    if units.max() + 1 < FEWEST_UNITS:
        return math.inf
    try:
        with warnings.catch_warnings(action="ignore"):
            error = jackknife_error(list(map(statistic, jackknife_rows(units))))
    except EnspruneError:  # It is undefined without a rare class's only rows.
        return math.inf
    return error if math.isfinite(error) else math.inf


def one_mistake(
    score: Callable[[Array], float], targets: PoolOutputs, units: Array, own: Array, other: Array
) -> float:
    """How far a classifier's score moves if it does worse than the `other` on one more row.

    Resampling cannot see a mistake that no row shows, and one can weigh far more than 1 / n: in a
    rare class, or as a probability of 0 in a log loss. So a row of the rarest class, and one of the
    commonest, gets the two models' answers from where they differ most to its harm. If `own` is all
    0 and 1, it gets the wrong label. Its copies within its unit go with it.
    """
    y, weights = targets.y, targets.row_weights
    counts, is_hard = np.bincount(y[weights > 0]), np.isin(own, (0, 1)).all()
    ends = np.argsort(counts, kind="stable")[[int((counts == 0).sum()), -1]]
    steps = []
    for true, wrong in (ends, ends[::-1]):
        rows = _of_usual_weight(np.flatnonzero((y == true) & (weights > 0)), units, weights)
        copies = rows[(other[rows] == other[rows[0]]).all(axis=1)]
        worst = ((other[:, true] + _TINY) / (own[:, true] + _TINY)).argmax()
        labels = np.equal.outer([true, wrong if wrong != true else true == 0], range(own.shape[1]))
        better, worse = own.astype(float), own.astype(float)
        better[copies], worse[copies] = labels if is_hard else (other[worst], own[worst])
        steps.append(abs(score(better) - score(worse)))
    return max(steps)


def _of_usual_weight(rows: Array, units: Array, weights: Array) -> Array:
    """Those of the rows that are in the unit whose weight is nearest to the mean."""
    codes = units_of(len(rows), units[rows])
    totals = np.bincount(codes, weights[rows])
    return np.asarray(rows[codes == np.abs(totals - totals.mean()).argmin()])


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
