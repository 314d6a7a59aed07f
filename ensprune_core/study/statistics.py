"""Ranks, tests and intervals over a study's results."""

import contextlib
import itertools
import math
import numbers
from typing import Any

import attrs
import numpy as np
import pandas as pd
from scipy import stats

from ..evaluation.metrics import as_metric
from ..report.studies import costs_in, is_just_size
from ..values import EnspruneError
from ..values.errors import suggest
from .effects import contrasts
from .paired_tests import (
    ALPHA,
    CorrectedT,
    PairedTest,
    SignedRank,
    fewest_data_sets,
    holm,
    holm_levels,
)
from .scores import first_k_column

NO_CHANGE = "no change"
_FOLD = ["dataset", "repeat", "fold"]
_PAIR_COLUMNS = [
    *("method", "against", "difference", "low", "high", "wins", "ties", "losses", "p", "p_holm"),
    *("estimate", "p_better", "p_equivalent", "p_worse"),
]
_MIRRORED = {"method": "against", "low": "high", "wins": "losses", "p_better": "p_worse"}
_MEANS = ["score", "size", "cost", "first_k", "seconds"]
_ROPE = 0.01


@attrs.frozen(kw_only=True, eq=False)
class Summary:
    """The comparison of all methods for one pool and one requested size.

    With several data sets, each counts once, by its mean over folds, and pairs are tested by
    Wilcoxon's signed ranks. With one, the folds count, and since they overlap, pairs are tested
    by Nadeau and Bengio's corrected t-test and there is no Friedman test. Folds with the same test
    rows count once, by their mean.

    Attributes
    ----------
    methods
        By mean rank: `method`, `score`, `standard_error`, `size`, `cost`, `first_k` (the first
        members, at the method's own size), `rank`, `seconds`.
    pairs
        `method`, `against`, their mean `difference`, `wins`, `ties`, `losses`, `p`, and `p_holm`
        over these pairs. `estimate` and its interval `low` to `high` come from the same test, at
        Holm's level. `p_better`, `p_equivalent` and `p_worse` are the Bayesian test's.
    effects
        For crossed stages, the main effects and the interactions of two, in the columns of `pairs`.
    by_dataset
        `dataset`, `method`, the `mean` and `std` of the score over folds, `size` and `cost`.
    friedman
        Its p-value, or None with fewer than three methods or two data sets.
    critical_difference
        Nemenyi's, in mean ranks, or None with one data set.
    left_out
        Folds in which some method failed. They count for no method.
    rope
        The region of practical equivalence: the largest difference that does not matter.
    against_first_k
        For each method, the test against the first k at its own size.
    """

    pool: str
    requested: str
    unit: str
    count: int
    methods: pd.DataFrame
    pairs: pd.DataFrame
    effects: pd.DataFrame
    by_dataset: pd.DataFrame
    friedman: float | None
    critical_difference: float | None
    left_out: int
    metric: str
    greater_is_better: bool
    rope: float
    against_first_k: dict[str, PairedTest]

    def needed_for(self, n_tests: int) -> int | None:
        """How many data sets or folds could make one of these significant, if there are fewer."""
        needed = fewest_data_sets(n_tests) if self.unit == "data sets" else 2
        return needed if self.count < needed else None

    @property
    def shown(self) -> pd.DataFrame:
        """`methods` to be read, with `cost` only where that is not just the size again."""
        is_size = is_just_size(self.methods["cost"], self.methods["size"])
        return self.methods.drop(columns=["cost"] * is_size)

    def versus(self, against: str) -> pd.DataFrame:
        """The pairs of every other method with one, best first."""
        flipped = self.pairs.rename(columns=_MIRRORED | {b: a for a, b in _MIRRORED.items()})
        flipped[["difference", "estimate", "low", "high"]] *= -1
        both = pd.concat([self.pairs, flipped])
        own = both[both["against"] == against]
        own = own.sort_values("difference", ascending=not self.greater_is_better, kind="stable")
        return _of_metric(own.reset_index(drop=True), self.metric)


def _of_metric(differences: pd.DataFrame, metric: str) -> pd.DataFrame:
    differences.attrs = {"metric": metric}
    return differences


def summarise(
    results: pd.DataFrame,
    metric: str | None = None,
    rope: float | None = None,
    reference: str | None = None,
) -> list[Summary]:
    """Rank and test the methods of a study.

    Parameters
    ----------
    results : pandas.DataFrame
        What `compare` or `ablate` returned.
    metric : str, default=None
        The name of one of the study's metrics. If None, the first, which is `score`.
    rope : float, default=None
        The region of practical equivalence: the largest difference in the metric that does not
        matter. If None, the study's own, else 0.01 for a metric such as accuracy or R², and 1% of
        the median score for one with a unit.
    reference : str, default=None
        Test only the pairs with this method, so that Holm's correction allows for just those. If
        None, as the study's `correction` says.

    Returns
    -------
    list of Summary
        One per pool and requested size. Each has the frames `methods` (mean scores and ranks),
        `pairs` (paired tests and intervals), `effects` (of an ablation with `cross`) and
        `by_dataset`, and `versus(label)` for the pairs with one method.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from ensprune_core import compare, summarise
    >>> data = {"iris": load_iris(return_X_y=True)}
    >>> (summary,) = summarise(compare(data, "top-k", pools="bagging(size=8)", folds=3))
    >>> summary.count, summary.unit
    (3, 'folds')
    """
    check_rope(rope)
    if metric is not None and set(results.get("metric", ())) != {metric}:
        results = scored_by(results, metric)
    if reference is not None and reference not in (labels := list(results["method"].unique())):
        raise EnspruneError(
            f"The results have no method '{reference}'.{suggest(reference, labels)}"
        )
    given = {"rope": rope, "tested_against": reference}
    notes = results.attrs | {name: value for name, value in given.items() if value is not None}
    results = results.assign(cost=costs_in(results))
    found = (
        _summary(str(pool), str(size), part, notes)
        for (pool, size), part in results.groupby(["pool", "requested"], sort=False)
    )
    return [summary for summary in found if summary is not None]


def check_rope(rope: Any) -> None:
    if rope is not None and not (isinstance(rope, numbers.Real) and 0 < float(rope) < math.inf):
        raise EnspruneError(f"rope must be a number above 0, got {rope!r}.")


def scored_by(results: Any, metric: str) -> Any:
    """The results with another of their metrics as the score. The study's rope is not for it."""
    if first_k_column(metric) not in results:
        known = [name for name in results if first_k_column(name) in results]
        raise EnspruneError(f"The results have no metric '{metric}'.{suggest(metric, known)}")
    greater = results.attrs.get("greater_is_better", {}).get(metric)
    results = results.assign(
        score=results[metric],
        first_k=results[first_k_column(metric)],
        metric=metric,
        greater_is_better=as_metric(metric).greater_is_better if greater is None else greater,
    )
    results.attrs = results.attrs | {"rope": None}
    return results


def _are_fractions(metrics: list[str]) -> bool:
    with contextlib.suppress(EnspruneError):  # The name is the user's own.
        return all(as_metric(name).is_fraction for name in metrics)
    return False


def _complete_folds(results: Any) -> Any:
    """A row for each method in each fold in which all ran. A sweep's sizes are averaged."""
    cells = results.astype({"size": float}).groupby([*_FOLD, "method"], sort=False)
    whole = cells["score"].count() == cells.size()
    ran = cells[_MEANS].mean()[whole].reset_index()
    return ran[ran.groupby(_FOLD)["score"].transform("size") == ran["method"].nunique()]


def _summary(pool: str, requested: str, results: Any, notes: dict[Any, Any]) -> Summary | None:
    if (complete := _complete_folds(results)).empty:
        return None
    metrics = list(results["metric"].unique()) if "metric" in results else ["accuracy"]
    greater = bool(np.all(results.get("greater_is_better", True)))
    several = complete["dataset"].nunique() > 1
    test_sets = {} if several else notes.get("test_sets", {}).get(complete["dataset"].iloc[0], {})
    places = complete["repeat"].astype(str) + "/" + complete["fold"].astype(str)
    unit = "dataset" if several else places.replace(test_sets.get("repeated", {}))
    units = complete.groupby([unit, "method"], sort=False)[_MEANS].mean()
    scores = units["score"].unstack()[complete["method"].unique()]
    digits = 12 - math.ceil(math.log10(np.abs(scores).to_numpy().max() or 1))  # Less is a tie.
    scores, (n, k) = scores.round(digits), scores.shape
    # Overlapping folds are not independent: the test fraction is added to 1 / n.
    ratio = test_sets.get("ratio", 1 / max(1, results["fold"].nunique() - 1))
    inflation, are_fractions = 1 / n + (0 if several else ratio), _are_fractions(metrics)
    step = are_fractions / test_sets.get("n_rows", math.inf)

    def test(differences: Any) -> PairedTest:
        rounded = differences.round(digits).to_numpy()
        return SignedRank(rounded) if several else CorrectedT(rounded, inflation, step)

    methods = units.groupby("method", sort=False).mean()
    methods["standard_error"] = scores.std() * math.sqrt(inflation)
    methods["rank"] = scores.rank(axis=1, ascending=not greater).mean()
    rope = notes.get("rope") or _ROPE * (1 if are_fractions else float(np.median(np.abs(scores))))
    against = notes.get("tested_against")
    pairs = [pair for pair in itertools.combinations(scores, 2) if against in (None, *pair)]
    tests = {(a, b): test(scores[a] - scores[b]) for a, b in pairs}
    changes = contrasts(scores, notes.get("changes", {}))
    effects = {(name, NO_CHANGE): test(own) for name, own in changes.items()}
    metric = " or ".join(metrics) if "metric" in results else "score"
    by_dataset = complete.groupby(["dataset", "method"], sort=False).agg(
        mean=("score", "mean"), std=("score", "std"), size=("size", "mean"), cost=("cost", "mean")
    )
    return Summary(
        pool=pool,
        requested=requested,
        unit="data sets" if several else "folds",
        count=n,
        methods=methods.sort_values("rank", kind="stable").reset_index()[
            ["method", "score", "standard_error", "size", "cost", "first_k", "rank", "seconds"]
        ],
        pairs=_pairs(tests, greater, rope),
        effects=_of_metric(_pairs(effects, greater, rope), metric),
        by_dataset=by_dataset.reset_index(),
        friedman=_friedman(scores.to_numpy()) if several and k > 2 else None,
        critical_difference=_nemenyi(n, k) if several and k > 1 else None,
        left_out=results.groupby(_FOLD).ngroups - complete.groupby(_FOLD).ngroups,
        metric=metric,
        greater_is_better=greater,
        rope=rope,
        against_first_k={
            method: test(scores[method] - own) for method, own in units["first_k"].unstack().items()
        },
    )


def _friedman(scores: Any) -> float:
    are_alike = not np.ptp(scores, axis=1).any()
    return 1.0 if are_alike else float(stats.friedmanchisquare(*scores.T).pvalue)


def _nemenyi(n_data_sets: int, n_methods: int) -> float:
    quantile = stats.studentized_range.ppf(1 - ALPHA, n_methods, np.inf)
    return float(quantile * math.sqrt(n_methods * (n_methods + 1) / (12 * n_data_sets)))


def _pairs(tests: dict[tuple[str, str], PairedTest], greater_is_better: bool, rope: float) -> Any:
    p, rows = np.array([test.p for test in tests.values()]), []
    for (pair, test), adjusted, level in zip(tests.items(), holm(p), holm_levels(p), strict=True):
        gains = test.differences if greater_is_better else -test.differences
        counts = (gains > 0).sum(), (gains == 0).sum(), (gains < 0).sum()
        chances = test.probabilities(rope)[:: -1 if greater_is_better else 1]
        mean, interval = test.differences.mean(), test.interval(level)
        rows.append((*pair, mean, *interval, *counts, test.p, adjusted, test.estimate, *chances))
    return pd.DataFrame(rows, columns=_PAIR_COLUMNS)
