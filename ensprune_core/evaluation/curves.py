"""Size against quality."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.leakage import check_unseen
from ..data.overlap import check_apart
from ..estimators.classes import pruned_on
from ..interfaces import FusionRule, Method, Router
from ..models.rows import Dataset
from ..models.wrapped import open_pool
from ..routing.request import Request, as_router
from ..selection.front import Front
from ..selection.options import LIMITS, ObjectiveLike, Options
from ..selection.problem import Problem
from ..selection.validation import problem_for_fitted
from ..values import EnspruneError, PoolOutputs, Selection
from ..values.columns import columns_of
from ..values.hints import ArrayLike, Features, Model
from ..values.progress import steps
from ..values.randomness import RandomState
from .hypervolume import hypervolumes
from .intervals import MetricResult
from .metrics import Metric, as_metric
from .policies import policies_by_cost
from .scoring import TrainTestSplit, without_test_rows

_MOST_BUDGETS = 6


def curve(
    pool: Model | PoolOutputs,
    X: Features | None = None,
    y: ArrayLike | None = None,
    method: str | Method | Router = "auto",
    sizes: Sequence[float] | None = None,
    *,
    by: str = "size",
    costs: ArrayLike | str | None = None,
    test: tuple[Features, *tuple[ArrayLike | None, ...]] | None = None,
    validation: str | None = None,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    metric: ObjectiveLike = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Compute the test score at several sizes or costs, beside the baselines.

    Parameters
    ----------
    pool : estimator, booster, list of estimators or PoolOutputs
        A fitted ensemble, as for `prune`, or saved predictions.
    X : array-like or sparse matrix of shape (n_samples, n_features), default=None
        The rows to prune on, as for `prune`. Left out for a `PoolOutputs`.
    y : array-like of shape (n_samples,), default=None
        Target values.
    method : str, Method or Router, default="auto"
        How to shrink it: a pruner, a refiner, a compressor or its name. "auto" picks one that
        suits the pool. A router, such as "cascade", is limited in its mean cost a row.
    sizes : sequence of int or float, default=None
        Upper limits in the unit `by`. If None, the pool's own is halved down to one member's,
        and "pareto" and "quality-diversity" give the front that one search finds.
    by : "size", "nodes", "bytes" or "cost", default="size"
        What is limited: the number of members, or what `max_nodes`, `max_bytes` or `max_cost` is.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, as for `prune`. A `PoolOutputs` may bring its own.
    test : tuple (X_test, y_test), default=None
        The rows to score on. Their sample weights and their groups may follow. If None, 30% of the
        rows are set aside.
    validation : None or "oob", default=None
        None means that the pool has not seen `X`. With "oob", `X` is its training data in the
        same order, and each member is judged on its out-of-bag rows.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, or the name of either. If
        None, the error rate or the squared error.
    metric : str, Objective or callable, default=None
        The score, as for `evaluate`. If None, the objective, or else accuracy or R².
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights for `X`, which also count in the score of rows that are set aside.
    groups : array-like of shape (n_samples,), default=None
        Group labels for `X`. The rows of one group stay on the same side of every split.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.

    Returns
    -------
    pandas.DataFrame
        One row per size, with the columns `size`, `pruned`, `first_k` and `full`. `low` and
        `high` are the 95% interval of `pruned - full`, and `low_vs_first_k` and `high_vs_first_k`
        that of `pruned - first_k`. `attrs["metric"]` names the score. With another `by`, a column
        of that name holds what each selection takes, and the first k take at least as much. Where
        members have costs, `cost` and `members` give their sum and the kept names. A router adds
        `worst_cost`, the fractions `stopped` at each stage and, for a cascade, the scores of the
        `best_single` member and the best `fixed` subset within the same limit.
        `attrs["hypervolume"]` sums up the columns `pruned` and `first_k` in one number each: the
        gain over a constant prediction at a limit, averaged over the logarithm of that limit from
        the cheapest member to the whole pool.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.model_selection import train_test_split
    >>> from ensprune_core import curve
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> forest = RandomForestClassifier(32, random_state=0).fit(X_train, y_train)
    >>> scores = curve(forest, X_train, sizes=[2, 4], test=(X_test, y_test), random_state=0)
    >>> list(scores.columns[:4]), scores["size"].tolist()
    (['size', 'pruned', 'first_k', 'full'], [2, 4])
    """
    arguments, chosen = dict(locals()), as_router(method)
    options = Options(**Options.among(arguments | ({"method": "early-stopping"} if chosen else {})))
    by = "cost" if chosen and by == "size" else by
    if chosen and by != "cost":
        raise EnspruneError("A router limits the mean cost of a row. Pass by='cost'.")
    if by not in LIMITS:
        raise EnspruneError(f"by must be one of {list(LIMITS)}, got {by!r}.")
    for size in () if sizes is None else sizes:
        if isinstance(Options(**{LIMITS[by]: size}).size, float) or size is None:  # type: ignore[arg-type]
            raise EnspruneError(f"sizes must be numbers of members, got {sizes}.")
    if isinstance(pool, PoolOutputs):
        if X is not None or test is not None:
            raise EnspruneError(
                "A PoolOutputs has its own rows. Leave out X, y and test, and pass the method by "
                "keyword."
            )
        outputs = pool.adding(row_weights=sample_weight, groups=groups)
        split = TrainTestSplit.of_outputs(outputs, options)
    else:
        opened = open_pool(pool)
        dataset = Dataset.checked(X, y, sample_weight, groups).ordered_for(opened, pruned_on(pool))
        if test is not None:
            held = Dataset.checked(*test).ordered_for(opened, columns_of(dataset.X))
            check_unseen(opened, held, " as test")
            check_apart(dataset, held)
        elif validation == "oob" or y is None:
            raise EnspruneError(
                "curve needs unseen rows with targets to score on. Pass test=(X, y)."
            )
        else:
            check_unseen(opened, dataset, " as test=(X, y)")
            dataset, held = without_test_rows(dataset, opened, options.random_state)
        data = problem_for_fitted(opened, dataset, options, validation).data
        split = TrainTestSplit.with_test_rows(data, held)
    given = [as_metric(spec) for spec in (metric, objective) if spec is not None][:1]
    score = split.metrics(given, None)[0] if given else split.plain_score
    problem = Problem.of(options, split.data)
    unit = problem.costs.unit_of_asking if chosen else by
    if chosen is None:
        frame = scores_by_size(problem, split, split, score, sizes, by)
    else:
        sizes = _halvings(problem, unit)[:_MOST_BUDGETS] if sizes is None else sizes
        frame = policies_by_cost(Request(options, chosen), split, score, sizes)
    frame.attrs["hypervolume"] = hypervolumes(frame, problem.costs.by(unit), split, score)
    return frame


def _halvings(problem: Problem, unit: str) -> list[float]:
    """Of the pool's cost or, where nothing is cheaper than the pool, just that."""
    cost = problem.costs.by(unit)
    return Front.of(problem).falling(unit, coarse=True) or [cost.of(problem.data.full_pool)]


def scores_by_size(
    problem: Problem,
    split: TrainTestSplit,
    baseline: TrainTestSplit,
    metric: Metric,
    sizes: Sequence[float] | None,
    by: str = "size",
    known: Selection | None = None,
) -> Any:
    """The frame that `curve` returns. A `known` selection stands for its own size."""
    front, cost = Front.of(problem), problem.costs.by(by)
    limits = [] if sizes is None else np.unique(sizes)[::-1].tolist()
    found = {} if limits else {cost.of(own.selection): own.selection for own in front.searched(by)}
    if not (limits or found):
        limits = _halvings(problem, by)
    with steps("Computing the curve", len(limits)) as advance:
        for limit in limits:
            selection = front.within({by: limit}, chooses=True).selection
            found[cost.of(selection)] = selection
            advance()
    found |= {cost.of(known): known} if known else {}
    full, rows = baseline.predict_first(baseline.data.info.size), []
    for spent, selection in sorted(found.items()):
        # The sums are rounded, so that the pool's own first members cost no less than themselves.
        k = 1 + int(cost.each.cumsum().searchsorted((spent - cost.overhead) * (1 - 1e-9)))
        pruned = split.predict(selection, problem.options.fusion)
        models = {"pruned": pruned, "first_k": baseline.predict_first(k), "full": full}
        result = MetricResult.of(metric, split.truth, models)
        row: dict[str, Any] = {by: spent, "size": len(selection), **result.scores, **result.bounds}
        if problem.costs.are_given and not selection.has_new_splits:
            names = problem.data.names(or_positions=True)
            row["cost"] = problem.costs.by("cost").of(selection)
            row["members"] = [names[i] for i in selection.indices]
        rows.append(row)
    frame = pd.DataFrame(rows)
    frame.attrs |= {"metric": metric.label, "by": by}
    return frame
