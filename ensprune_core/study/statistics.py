"""Ranks, tests and intervals over a study's results."""

import itertools
import math
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import stats

from ..values import Array

ALPHA = 0.05


@attrs.frozen(kw_only=True, eq=False)
class Summary:
    """The comparison of all methods for one pool and one requested size.

    With several data sets, each counts once, by its mean over folds, and pairs are tested by
    Wilcoxon's signed ranks. With one, the folds count, and since they overlap, pairs are tested
    by Nadeau and Bengio's corrected t-test and there is no Friedman test.

    Attributes
    ----------
    methods
        By mean rank: `method`, `score`, `standard_error`, `size`, `first_k` (the first members, at
        the method's own size), `rank`, `seconds`.
    pairs
        `method`, `against`, `difference` with its 95% interval `low` to `high`, `wins`, `ties`,
        `losses`, `p`, and `p_holm` over all pairs.
    friedman
        Its p-value, or None with fewer than three methods or two data sets.
    critical_difference
        Nemenyi's, in mean ranks, or None with one data set.
    left_out
        Folds in which some method failed. They count for no method.
    """

    pool: str
    requested: str
    unit: str
    count: int
    methods: pd.DataFrame
    pairs: pd.DataFrame
    friedman: float | None
    critical_difference: float | None
    left_out: int
    #: Of each method against the first k at its own size, with no adjustment.
    p_first_k: dict[str, float] = attrs.Factory(dict)

    @property
    def n_needed(self) -> int | None:
        """How many data sets could give a significant pair, if these are too few for any."""
        needed = math.floor(math.log2(2 * max(1, len(self.pairs)) / ALPHA)) + 1
        return needed if self.unit == "data sets" and self.count < needed else None

    def versus(self, against: str) -> pd.DataFrame:
        """The pairs of every other method with one."""
        flipped = self.pairs.rename(
            columns={
                "method": "against",
                "against": "method",
                "wins": "losses",
                "losses": "wins",
                "low": "high",
                "high": "low",
            }
        )
        flipped[["difference", "low", "high"]] *= -1
        both = pd.concat([self.pairs, flipped])
        own = both[both["against"] == against].sort_values(
            "difference", ascending=False, kind="stable"
        )
        return own.reset_index(drop=True)


def summarise(results: pd.DataFrame) -> list[Summary]:
    """Rank and test the methods of a study.

    Parameters
    ----------
    results : pandas.DataFrame
        What `compare` or `ablate` returned.

    Returns
    -------
    list of Summary
        One per pool and requested size. Each has the frames `methods` (mean scores and ranks)
        and `pairs` (paired tests and intervals), and `versus(label)` for the pairs with one
        method.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import compare, summarise
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> (summary,) = summarise(compare(data, "top-k", pools="bagging(size=8)", folds=3))
    >>> summary.count, summary.unit
    (3, 'folds')
    """
    found = (
        _summary(str(pool), str(size), part)
        for (pool, size), part in results.groupby(["pool", "requested"], sort=False)
    )
    return [summary for summary in found if summary is not None]


def holm(p: Array) -> Array:
    """Holm's adjusted p-values."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted


def _summary(pool: str, requested: str, results: Any) -> Summary | None:
    fold = ["dataset", "repeat", "fold"]
    ran = results[results["score"].notna()]
    complete = ran[ran.groupby(fold)["score"].transform("size") == ran["method"].nunique()]
    if complete.empty:
        return None
    several = complete["dataset"].nunique() > 1
    columns = ["score", "size", "first_k", "seconds"]
    units = (
        complete.astype({"size": float})
        .groupby([*(["dataset"] if several else fold), "method"], sort=False)[columns]
        .mean()
    )
    scores = units["score"].unstack()[complete["method"].unique()].round(12)
    n, k = scores.shape
    # Overlapping folds are not independent: the test fraction is added to 1 / n.
    inflation = 1 / n + (0 if several else 1 / max(1, results["fold"].nunique() - 1))
    ranks = scores.rank(axis=1, ascending=False)
    methods = (
        units.groupby("method", sort=False)
        .mean()
        .assign(standard_error=scores.std() * math.sqrt(inflation), rank=ranks.mean())
    )
    pairs = pd.DataFrame(
        [
            {
                "method": a,
                "against": b,
                **_pair((scores[a] - scores[b]).round(12).to_numpy(), inflation, several),
            }
            for a, b in itertools.combinations(scores, 2)
        ],
        columns=["method", "against", "difference", "low", "high", "wins", "ties", "losses", "p"],
    )
    friedman = None
    if several and k > 2:
        alike = not np.ptp(scores.to_numpy(), axis=1).any()
        friedman = 1.0 if alike else float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)
    critical = None
    if several and k > 1:
        critical = float(
            stats.studentized_range.ppf(1 - ALPHA, k, np.inf) * math.sqrt(k * (k + 1) / (12 * n))
        )
    return Summary(
        pool=pool,
        requested=requested,
        unit="data sets" if several else "folds",
        count=n,
        methods=methods.sort_values("rank", kind="stable").reset_index()[
            ["method", "score", "standard_error", "size", "first_k", "rank", "seconds"]
        ],
        pairs=pairs.assign(p_holm=holm(pairs["p"].to_numpy(float))),
        friedman=friedman,
        critical_difference=critical,
        left_out=results.groupby(fold).ngroups - complete.groupby(fold).ngroups,
        p_first_k={
            method: _pair((scores[method] - own).round(12).to_numpy(), inflation, several)["p"]
            for method, own in units["first_k"].unstack().items()
        },
    )


def _pair(differences: Array, inflation: float, independent: bool) -> dict[str, Any]:
    n, mean = len(differences), float(differences.mean())
    error = math.sqrt(differences.var(ddof=1) * inflation) if n > 1 else math.inf
    margin = float(stats.t.ppf(1 - ALPHA / 2, max(1, n - 1))) * error
    if not differences.any():
        p = 1.0
    elif independent:
        p = float(stats.wilcoxon(differences).pvalue)
    else:
        p = float(2 * stats.t.sf(abs(mean) / error, max(1, n - 1))) if error else 0.0
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return {
        "difference": mean,
        "low": mean - margin,
        "high": mean + margin,
        "wins": wins,
        "ties": n - wins - losses,
        "losses": losses,
        "p": p,
    }
