"""Size against quality."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from ..data.leakage import check_unseen
from ..data.rows import Dataset
from ..interfaces import FusionRule, Method
from ..models.pool import FittedPool
from ..selection.options import ObjectiveLike, Options
from ..selection.selector import Selector, rows_for_fitted
from ..selection.tolerance import falling_sizes
from ..values import EnspruneError, PoolOutputs, Selection
from ..values.hints import ArrayLike, Features, Model
from ..values.progress import steps
from ..values.randomness import RandomState, stream
from .intervals import MetricResult
from .metrics import Metric, as_metric
from .scoring import TEST_FRACTION, TrainTestSplit


def curve(
    pool: Model | PoolOutputs,
    X: Features | None = None,
    y: ArrayLike | None = None,
    method: str | Method = "auto",
    sizes: Sequence[int] | None = None,
    *,
    test: tuple[Features, ArrayLike] | None = None,
    validation: str | None = None,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    metric: ObjectiveLike = None,
    random_state: RandomState = None,
) -> pd.DataFrame:
    """Compute the test score at several sizes, beside the baselines.

    Parameters
    ----------
    pool : estimator, booster, list of estimators or PoolOutputs
        A fitted ensemble, as for `prune`, or saved predictions.
    X : array-like or sparse matrix of shape (n_samples, n_features), default=None
        The rows to prune on, as for `prune`. Left out for a `PoolOutputs`.
    y : array-like of shape (n_samples,), default=None
        Target values.
    method : str or Method, default="auto"
        How to shrink it: a pruner, a refiner, a compressor or its name. "auto" picks one that
        suits the pool.
    sizes : sequence of int, default=None
        Numbers of members. If None, the size of the pool is halved down to 1.
    test : tuple (X_test, y_test), default=None
        The rows to score on. If None, 30% of the rows are set aside.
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
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.

    Returns
    -------
    pandas.DataFrame
        One row per size, with the columns `size`, `pruned`, `first_k` and `full`. `low` and
        `high` are the 95% interval of `pruned - full`, and `low_vs_first_k` and `high_vs_first_k`
        that of `pruned - first_k`. `attrs["metric"]` names the score.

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
    options = Options(**Options.among(locals()))
    if sizes is not None:
        if any(isinstance(Options(size=size).size, float | None) for size in sizes):
            raise EnspruneError(f"sizes must be numbers of members, got {sizes}.")
        sizes = list(map(int, sizes))
    if isinstance(pool, PoolOutputs):
        if X is not None or test is not None:
            raise EnspruneError(
                "A PoolOutputs has its own rows. Leave out X, y and test, and pass the method by "
                "keyword."
            )
        split = TrainTestSplit.of_outputs(pool, options)
    else:
        opened, dataset = FittedPool.open(pool), Dataset.checked(X, y)
        if test is not None:
            check_unseen(opened, held := Dataset.checked(*test), " as test")
        elif validation == "oob" or y is None:
            raise EnspruneError(
                "curve needs unseen rows with targets to score on. Pass test=(X, y)."
            )
        else:
            check_unseen(opened, dataset, " as test=(X, y)")
            rng = stream(options.random_state, "test")
            dataset, held = dataset.split(TEST_FRACTION, opened.task, rng)
        data = rows_for_fitted(opened, dataset, options, validation)
        split = TrainTestSplit.with_test_rows(data, held)
    given = [as_metric(spec) for spec in (metric, objective) if spec is not None][:1]
    score = split.metrics(given, None)[0] if given else split.plain_score
    return scores_by_size(Selector.for_data(options, split.data), split, split, score, sizes)


def scores_by_size(
    selector: Selector,
    split: TrainTestSplit,
    baseline: TrainTestSplit,
    metric: Metric,
    sizes: Sequence[int] | None,
    known: Selection | None = None,
) -> Any:
    """The frame that `curve` returns. A `known` selection stands for its own size."""
    n_members, fusion, pruned = selector.info.size, selector.options.fusion, {}
    wanted = sorted(set(sizes or falling_sizes(n_members, coarse=True) or [1]), reverse=True)
    by_method: dict[str, Callable[[int], Selection]] = {}
    with steps("Computing the curve", len(wanted)) as advance:
        for size in wanted:
            own = selector.for_size(split.data, size)
            select = by_method.setdefault(str(own.method), own.by_size(split.data))
            selection = select(min(size, n_members))
            pruned[len(selection)] = split.predict(selection, fusion)
            advance()
    if known is not None:
        pruned[len(known)] = split.predict(known, fusion)
    full, rows = baseline.predict_first(baseline.data.info.size), []
    for size in sorted(pruned):
        models = {"pruned": pruned[size], "first_k": baseline.predict_first(size), "full": full}
        result = MetricResult.of(metric, split.truth, models)
        rows.append({"size": size, **result.scores, **result.bounds})
    frame = pd.DataFrame(rows)
    frame.attrs["metric"] = metric.label
    return frame
