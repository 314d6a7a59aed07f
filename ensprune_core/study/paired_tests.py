"""Tests of paired differences. Each gives its p-value, its interval and a Bayesian counterpart."""

import functools
import math
from typing import Protocol

import attrs
import numpy as np
from scipy import stats

from ..values import Array

ALPHA = 0.05
_JUST_OFF = 1e-12
#: The weight of the prior's one observation, at 0, and the number of draws from the posterior.
_PRIOR_STRENGTH, _DRAWS = 0.5, 20_000


class PairedTest(Protocol):
    @property
    def differences(self) -> Array: ...

    @property
    def estimate(self) -> float:
        """The centre of the differences, as this test sees it."""

    @property
    def p(self) -> float: ...

    def interval(self, level: float) -> tuple[float, float]:
        """The differences that the test does not reject at this level."""

    def probabilities(self, rope: float) -> tuple[float, float, float]:
        """That the difference is below -rope, within it of 0, and above it."""


@attrs.frozen(eq=False, slots=False)
class SignedRank:
    """Wilcoxon's exact test over data sets. Those with a tie drop out, of the interval too."""

    differences: Array

    @property
    def _untied(self) -> Array:
        return np.asarray(self.differences[self.differences != 0])

    @functools.cached_property
    def _ranks(self) -> Array:
        """Twice the ranks, so that shared ones are whole numbers too."""
        return np.asarray(2 * stats.rankdata(np.abs(self._untied)), dtype=int)

    @functools.cached_property
    def _two_sided(self) -> Array:
        """The p-value of each sum of `_ranks` on the rarer side."""
        chances = np.zeros(self._ranks.sum() + 1)
        chances[0] = 1
        for rank in self._ranks:
            chances = (chances + np.roll(chances, rank)) / 2
        return np.asarray((2 * chances.cumsum()).clip(max=1))

    @functools.cached_property
    def _walsh_averages(self) -> Array:
        first, second = np.triu_indices(len(self._untied))
        return np.sort((self._untied[first] + self._untied[second]) / 2)

    @property
    def estimate(self) -> float:
        """Hodges and Lehmann's."""
        return float(np.median(self._walsh_averages)) if len(self._untied) else 0.0

    @property
    def p(self) -> float:
        above = self._ranks[self._untied > 0].sum()
        return float(self._two_sided[min(above, self._ranks.sum() - above)])

    def interval(self, level: float) -> tuple[float, float]:
        if not len(self._untied):
            return 0.0, 0.0
        if not (rejected := np.count_nonzero(self._two_sided < level)):
            return -math.inf, math.inf
        outside = (rejected - 1) // 2
        low, high = map(float, self._walsh_averages[[outside, -1 - outside]])
        # Equal gains and losses put an end on 0, and then only the test tells if that is inside.
        if self.p >= level:
            return min(low, 0.0), max(high, 0.0)
        return (max(low, _JUST_OFF), high) if self.estimate > 0 else (low, min(high, -_JUST_OFF))

    def probabilities(self, rope: float) -> tuple[float, float, float]:
        """The Bayesian signed-rank test of Benavoli et al. 2017."""
        observed = np.append(0, self.differences)
        means, weights = (observed[:, None] + observed) / 2, _dirichlet(len(self.differences))
        below, above = (
            ((weights @ np.heaviside(side * means - rope, 0.5)) * weights).sum(axis=1)
            for side in (-1, 1)
        )
        likeliest = np.argmax([1 - below - above, below, above], axis=0)
        within, lower, higher = np.bincount(likeliest, minlength=3) / _DRAWS
        return lower, within, higher


@functools.lru_cache(maxsize=1)
def _dirichlet(count: int) -> Array:
    return np.random.default_rng(0).dirichlet([_PRIOR_STRENGTH, *[1] * count], _DRAWS)


@attrs.frozen(eq=False)
class CorrectedT:
    """Nadeau and Bengio's t-test over the folds of one data set, which share training rows.

    `inflation` times the variance of the differences is that of their mean. Scores that move by a
    `step` for each row can differ alike in all folds by chance, which would make any difference
    certain. So the variance is at least that of rounding to such steps.
    """

    differences: Array
    inflation: float
    step: float = 0.0

    @property
    def estimate(self) -> float:
        return float(self.differences.mean())

    @property
    def _error(self) -> float:
        if len(self.differences) < 2:
            return math.inf
        rounding = min(self.step, np.abs(self.differences).max()) ** 2 / 12
        return max(math.sqrt(max(self.differences.var(ddof=1), rounding) * self.inflation), 1e-300)

    @property
    def _freedom(self) -> int:
        return max(1, len(self.differences) - 1)

    @property
    def p(self) -> float:
        return float(2 * stats.t.sf(abs(self.estimate) / self._error, self._freedom))

    def interval(self, level: float) -> tuple[float, float]:
        margin = float(stats.t.isf(level / 2, self._freedom)) * self._error
        return self.estimate - margin, self.estimate + margin

    def probabilities(self, rope: float) -> tuple[float, float, float]:
        """The Bayesian correlated t-test of Corani and Benavoli 2015."""
        edges = [(side * rope - self.estimate) / self._error for side in (-1, 1)]
        below, up_to = map(float, stats.t.cdf(edges, self._freedom))
        return below, up_to - below, 1 - up_to


def holm(p: Array) -> Array:
    """Holm's adjusted p-values."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def holm_levels(p: Array) -> Array:
    """The level that Holm's procedure holds each p-value to. The rest share the one it stops at."""
    n_at_least = (p[:, None] <= p).sum(axis=1)
    return np.asarray(ALPHA / np.maximum(n_at_least, np.count_nonzero(holm(p) >= ALPHA)))


def fewest_data_sets(n_tests: int) -> int:
    """With fewer, even a win on every data set is not significant."""
    return math.floor(math.log2(2 * max(1, n_tests) / ALPHA)) + 1
