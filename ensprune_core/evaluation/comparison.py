"""A pruned model beside its baselines, on the same test rows."""

from collections.abc import Mapping

import attrs
import numpy as np
import pandas as pd

from ..data.leakage import check_unseen
from ..data.overlap import check_apart
from ..estimators.classes import PrunedClassifier, PrunedRegressor, ensemble_of
from ..models.building import first_without_learning
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble, parts_of
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..values import EnspruneError
from ..values.hints import ArrayLike, Features, Model
from .footprint import Footprint
from .intervals import MetricResult, score_rows
from .metrics import Metric, MetricsLike, as_metrics
from .policies import PolicyEvaluation, TestedPolicy
from .rival import trained_rival
from .scoring import TrainTestSplit
from .truth import Prediction

#: The rows of `evaluate`'s frame after the metrics: a field of `Footprint`, and its scale.
_FOOTPRINT_ROWS = {
    "members": ("members", 1),
    "nodes": ("nodes", 1),
    "megabytes": ("n_bytes", 1e-6),
    "ms_per_row": ("row_seconds", 1e3),
    "ms_per_batch": ("seconds", 1e3),
}


def evaluate(
    pruned: PrunedClassifier | PrunedRegressor,
    pool: Model,
    X: Features,
    y: ArrayLike,
    metrics: MetricsLike = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    segments: ArrayLike | None = None,
    train: tuple[Features, ArrayLike] | None = None,
) -> pd.DataFrame:
    """Score a pruned model beside the full pool and its first k members.

    Parameters
    ----------
    pruned : PrunedClassifier or PrunedRegressor
        What `prune`, `route` or `load` returned.
    pool : estimator, booster or list of estimators
        The fitted ensemble that was pruned.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Test rows, which neither training nor pruning has seen.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their targets.
    metrics : str, Objective, callable, or a list or dict of them, default=None
        Objectives, scikit-learn scorers, the names of either, "agreement" with the full pool, or
        functions of `(y_true, y_pred)`. If None: the objective that it was pruned by; average
        precision or balanced accuracy if a class is rare; then accuracy, log loss and agreement,
        or a booster's own loss, R² and RMSE.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. If None, samples are equally weighted.
    groups : array-like of shape (n_samples,), default=None
        Group labels. The intervals treat the rows of one group as one observation. For a ranker,
        they are the queries.
    segments : array-like of shape (n_samples,), default=None
        A label for each row, such as its region, or several columns of them. The first metric then
        has a row for each segment, named like "accuracy [north]", with its number of `rows`.
    train : tuple (X_train, y_train), default=None
        The pool's training rows. A column `rival` then shows histogram gradient boosting that is
        trained on them within as many nodes as the pruned model has.

    Returns
    -------
    pandas.DataFrame
        One row per metric, with the scores `pruned`, `full` and `first_k`. `low` and `high` are the
        95% interval of `pruned - full`, and `vs_full` says what follows from it; `low_vs_first_k`,
        `high_vs_first_k` and `vs_first_k` do so for the first k. Further rows give the members,
        nodes, megabytes and latency, with the `ratio` of `pruned` to `full`. For what `route`
        returned, they give the mean `cost`, the `worst_cost` and the fraction that stops at each
        stage, and a cascade has columns for the best `fixed` subset and for single members.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.model_selection import train_test_split
    >>> from ensprune_core import evaluate, prune
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> forest = RandomForestClassifier(32, random_state=0).fit(X_train, y_train)
    >>> small = prune(forest, X_train, size=4, random_state=0)
    >>> scores = evaluate(small, forest, X_test, y_test, metrics=["roc_auc", "neg_log_loss"])
    >>> scores.index[:3].tolist(), float(scores.loc["members", "ratio"])
    (['roc_auc', 'neg_log_loss', 'members'], 0.125)
    """
    wanted, ensemble = as_metrics(metrics), _checked_ensemble(pruned, pool)
    test, opened = Dataset.checked(X, y, sample_weight, groups, segments), open_pool(pool)
    test = test.ordered_for(opened, ensemble.columns)
    _check_same_pool(ensemble, opened)
    check_unseen(opened, test)
    check_apart(ensemble, test)
    split = TrainTestSplit.with_test_rows(
        data := SelectionData.from_pool(opened, attrs.evolve(test, y=None)), test
    )
    if ensemble.policy is not None:
        if train is not None:
            raise EnspruneError("A routed model has no rival of its size. Leave out train.")
        split = attrs.evolve(split, has_selection_rows=False)
        tested = TestedPolicy.of_model(ensemble, split)
        return PolicyEvaluation.of(tested, split, split.metrics(wanted, pruned.objective)).frame
    models = {
        "pruned": ensemble,
        "full": PrunedEnsemble.whole(opened, data.full_pool),
        "first_k": first_without_learning(data, equal_size(ensemble, opened)),
    }
    if train is not None:
        training = Dataset.checked(*train).ordered_for(opened, ensemble.columns)
        check_apart(training, test)
        models["rival"] = _rival(ensemble, SelectionData.from_pool(opened, training))
    predictions = {key: split.predict_with(model) for key, model in models.items()}
    results = scored(split.metrics(wanted, pruned.objective), split, predictions)
    rows = score_rows(results, split.truth, predictions)
    footprints = {key: Footprint.of(model, test.X) for key, model in models.items()}
    for name, (field, scale) in _FOOTPRINT_ROWS.items():
        values = {key: getattr(footprint, field) for key, footprint in footprints.items()}
        if None not in values.values():
            ratio = {"ratio": values["pruned"] / values["full"], "greater_is_better": False}
            rows.setdefault(name, {key: value * scale for key, value in values.items()} | ratio)
    return pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)].rename_axis("metric")


def scored(
    metrics: list[Metric], split: TrainTestSplit, predictions: Mapping[str, Prediction]
) -> list[MetricResult]:
    return [MetricResult.of(metric, split.truth, predictions) for metric in metrics]


def equal_size(kept: PrunedEnsemble, pool: FittedPool) -> int:
    """The k of the first k. Trees grown afresh are set against the members with as many nodes."""
    selection = kept.selection
    if selection.refit is None or selection.refit.from_members:
        return len(selection)
    if pool.nodes is None or kept.pool.nodes is None:
        return 1
    return min(1 + int(pool.nodes.cumsum().searchsorted(kept.pool.nodes.sum())), pool.info.size)


def _rival(pruned: PrunedEnsemble, training: SelectionData) -> PrunedEnsemble:
    nodes = pruned.pool.nodes
    if nodes is None or (rival := trained_rival(training, int(nodes.sum()), seed=0)) is None:
        raise EnspruneError(
            "A rival needs a pruned model of trees with the nodes for one boosting round, and "
            "dense training rows with one target. Leave out train."
        )
    return rival


def _checked_ensemble(pruned: object, pool: object) -> PrunedEnsemble:
    if (ensemble := ensemble_of(pruned)) is None:
        swap = " Swap the first two arguments." if ensemble_of(pool) else ""
        raise EnspruneError(
            f"evaluate takes first what prune or load returned, got {type(pruned).__name__}.{swap}"
        )
    return ensemble


def _check_same_pool(ensemble: PrunedEnsemble, pool: FittedPool) -> None:
    own, given = (np.asarray(one.info.classes).tolist() for one in (ensemble.pool, pool))
    size = max(part.pool_size or 0 for part in parts_of(ensemble.selection))
    fix = "Pass the pool that was pruned."
    if own != given:
        raise EnspruneError(f"The pruned model has the classes {own}, and the pool {given}. {fix}")
    # A model that was pruned and then routed can stand beside the first pool, member for member.
    policy = ensemble.policy
    counts_members = policy is not None and not policy.baselines and (policy.costs == 1).all()
    if size not in (0, pool.info.size) and not (counts_members and size < pool.info.size):
        raise EnspruneError(
            f"The model was pruned from {size} members, and this pool has {pool.info.size}. {fix}"
        )
