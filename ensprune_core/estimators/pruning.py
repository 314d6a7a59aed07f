"""Pruning a model that is already fitted."""

from ..data.leakage import are_training_rows, trained_on_them
from ..data.overlap import made_with
from ..exports.quantising import quantised
from ..interfaces import Exporter, FusionRule, Method
from ..models.building import build_model, warn_of_ties
from ..models.given import checked_selection, fusion_given_for
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..registry.applicable import check_applicable
from ..selection.options import ObjectiveLike, Options
from ..selection.solving import solve
from ..selection.validation import problem_for_fitted
from ..values import EnspruneError, Selection
from ..values.hints import ArrayLike, Features, Model
from ..values.randomness import RandomState
from .classes import PrunedClassifier, PrunedRegressor, as_estimator, pruned_on


def prune(
    pool: Model,
    X: Features,
    y: ArrayLike | None = None,
    method: str | Method = "auto",
    size: int | float | None = None,
    *,
    validation: str | None = None,
    selection: Selection | list[Selection] | ArrayLike | None = None,
    fusion: str | FusionRule | None = None,
    objective: ObjectiveLike = None,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    format: str | Exporter | None = None,
    max_cost: float | None = None,
    costs: ArrayLike | str | None = None,
    tolerance: float | None = None,
    reference: str = "full",
    confidence: float = 0.95,
    time_limit: float | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> PrunedClassifier | PrunedRegressor:
    """Shrink a fitted ensemble.

    The ensemble that is passed in is not modified.

    Parameters
    ----------
    pool : estimator, booster or list of estimators
        The fitted ensemble. It may sit in a pipeline, a search or a meta-estimator such as
        `CalibratedClassifierCV`. Where that holds several ensembles, `size` counts for each, and
        the other budgets for all together.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Rows that the pool has not seen. A method that refits trees, as the default for forests
        and boosters does, also takes the training rows.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), default=None
        Target values. Optional for `distil`, and so for "auto" on trees.
    method : str or Method, default="auto"
        How to shrink it: a pruner, a refiner, a compressor or its name. "auto" picks one that
        suits the pool.
    size : int or float, default=None
        If int, the number of members to keep. If float, their fraction. If None, the method
        decides.
    validation : None or "oob", default=None
        With "oob", `X` is the pool's training data in the same order, and each member is judged on
        its out-of-bag rows. With None, that happens if `X` is recognised as such data. Training
        rows that cannot be used so are refused, where the method judges members by them.
    selection : Selection, list of Selection or array-like of int, default=None
        Keep exactly these members, and run no method.
    fusion : str or FusionRule, default=None
        How the kept members' predictions are merged. If None, as the pool merges them, or by the
        rule that a given `selection` was made with.
    objective : str, Objective or callable, default=None
        The loss to select by: an objective, a scikit-learn scorer, the name of either, or a
        function of `(y_true, y_pred)`. If None, the error rate or the squared error.
    max_nodes : int, default=None
        Upper limit on the number of tree nodes kept.
    max_bytes : int, default=None
        Upper limit on the length of the exported model's pickle or, with a `format`, on its bytes
        in that.
    format : str or Exporter, default=None
        How the model will be deployed: "c" or "onnx". For "c", its leaves are quantised.
    max_cost : float, default=None
        Upper limit on the sum of the kept members' `costs`.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, in any unit. "latency" measures the seconds that each takes to
        predict 1,000 rows.
    tolerance : float, default=None
        Find the smallest model that loses at most this much against `reference`: in accuracy,
        R² or the units of `objective`. It needs unseen rows with targets, and cannot be
        combined with `size` or a budget.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
        Against a member, the result is the cheapest selection that matches it.
    confidence : float, default=0.95
        Confidence level of the `tolerance` test.
    time_limit : float, default=None
        Seconds after which a search returns its best result so far.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. If None, samples are equally weighted.
    groups : array-like of shape (n_samples,), default=None
        Group labels. The rows of one group stay on the same side of every split.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads for growing new trees, with -1 for all cores. The result is the same.

    Returns
    -------
    PrunedClassifier or PrunedRegressor
        A fitted estimator that holds only the kept members. `export()` gives it as a model of
        the pool's own library.

    See Also
    --------
    PrunedClassifier : Trains the pool as well.
    select : Works on saved predictions, with no model.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from sklearn.model_selection import train_test_split
    >>> from ensprune_core import prune
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> forest = RandomForestClassifier(32, random_state=0).fit(X_train, y_train)
    >>> small = prune(forest, X_train, size=4, random_state=0)
    >>> small.score(X_test, y_test) > 0.9
    True
    >>> small.export()
    RandomForestClassifier(n_estimators=4, random_state=0)
    """
    fusion = fusion_given_for(selection) if fusion is None else fusion
    params = Options.among(locals())
    options, opened = Options(**params), open_pool(pool)
    dataset = Dataset.checked(X, y, sample_weight, groups).ordered_for(opened, pruned_on(pool))
    if selection is None:
        problem = problem_for_fitted(opened, dataset, options, validation)
        data, selection, learns = problem.data, solve(problem), True
    elif options.limits_size or tolerance is not None:
        raise EnspruneError("A given selection is kept as it is. Leave out size and the budgets.")
    else:
        data = SelectionData.from_pool(opened, dataset)
        opened.check_takes(options.fusion)
        learns = opened.adapter.refits if options.fusion is None else options.fusion.learns
        if learns and y is not None and are_training_rows(data):
            raise trained_on_them(data)
        if options.fusion is not None:
            check_applicable(options.fusion, data.info)
        selection = quantised(data, checked_selection(selection, data), options.format)
        warn_of_ties(data, selection, options.fusion)
    model = build_model(data, selection, options.fusion).fitted_on(dataset.X)
    return as_estimator(made_with(model, dataset) if learns else model, params)
