"""Pruning row by row."""

from typing import Any, Self, cast

from ..data.overlap import made_with
from ..interfaces import Router
from ..models.pruned import PrunedEnsemble
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import open_pool
from ..routing.fitting import policy_for, routed_model
from ..routing.request import Request
from ..selection.options import ObjectiveLike
from ..values import Array, EnspruneError, Policy, PoolOutputs
from ..values.hints import ArrayLike, Features, Model
from ..values.outputs import check_outputs
from ..values.randomness import RandomState
from .classes import PrunedClassifier, ensemble_of, pruned_on


def route(
    pool: Model,
    X: Features,
    y: ArrayLike | None = None,
    router: str | Router = "cascade",
    *,
    max_changed: float | None = None,
    max_cost: float | None = None,
    costs: ArrayLike | str | None = None,
    tolerance: float | None = None,
    reference: str = "full",
    objective: ObjectiveLike = None,
    confidence: float = 0.95,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> "RoutedClassifier":
    """Make a classifier ask only as many of its members as each row needs.

    A row leaves a forest or a booster once its class is clear, which needs no targets. With
    targets, a list of unlike models becomes a cascade, where cheap ones answer the easy rows.
    A router such as "knora-u" picks the members that do well on each row's neighbours.

    Parameters
    ----------
    pool : estimator, booster or list of estimators
        The fitted classifier, as for `prune`, or what `prune` returned. It is not modified.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        Rows that the pool has not seen.
    y : array-like of shape (n_samples,), default=None
        Their targets. Only a cascade of unlike members reads them.
    router : str or Router, default="cascade"
        The method or its name string.
    max_changed : float, default=None
        Upper limit on the fraction of new rows whose label differs from the full model's. With 0,
        or for trees with no limit at all, no label can change on any input.
    max_cost : float, default=None
        Upper limit on the mean cost of a row.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, in any unit. If None, each costs 1.
    tolerance : float, default=None
        Find the cheapest policy that loses at most this much against `reference`, in accuracy or
        the units of `objective`.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
    objective : str, Objective or callable, default=None
        The loss of a cascade of unlike members: an objective, a scikit-learn scorer, or the name of
        either. If None, the error rate.
    confidence : float, default=0.95
        Confidence level of `max_changed` and of `tolerance`.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights. If None, samples are equally weighted.
    groups : array-like of shape (n_samples,), default=None
        Group labels. The rows of one group count as one observation.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads that may be used. The result is the same.

    Returns
    -------
    RoutedClassifier
        A fitted classifier. `cost` tells what each row costs, and `policy_` how that is decided.

    See Also
    --------
    fit_policy : Works on saved predictions, with no model.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from ensprune_core import route
    >>> X, y = make_classification(3000, random_state=0)
    >>> forest = RandomForestClassifier(64, random_state=0).fit(X[:1000], y[:1000])
    >>> fast = route(forest, X[1000:2000], max_changed=0.01, random_state=0)
    >>> bool(fast.cost(X[2000:]).mean() < 16)
    True
    """
    params = {
        key: own for key, own in locals().items() if key in RoutedClassifier._get_param_names()
    }
    model = RoutedClassifier(**params).fit(X, y, sample_weight, groups=groups)
    model.pool = _kept_model(model._ensemble)
    return model


def fit_policy(
    outputs: PoolOutputs,
    router: str | Router = "cascade",
    *,
    max_changed: float | None = None,
    max_cost: float | None = None,
    tolerance: float | None = None,
    reference: str = "full",
    objective: ObjectiveLike = None,
    confidence: float = 0.95,
    random_state: RandomState = None,
    n_jobs: int | None = None,
) -> Policy:
    """Decide from saved predictions which members to ask for each row.

    Parameters
    ----------
    outputs : PoolOutputs
        What the members predicted on rows that they have not seen: labels, with or without
        confidences, or probabilities. Without `costs`, each member costs 1.
    router : str or Router, default="cascade"
        The method or its name string.
    max_changed : float, default=None
        In place of the targets, imitate the full pool: an upper limit on the fraction of new rows
        whose label differs from its vote.
    max_cost : float, default=None
        Find the most accurate policy at this mean cost a row.
    tolerance : float, default=None
        Find the cheapest policy that loses at most this much against `reference`, in accuracy or
        the units of `objective`.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
    objective : str, Objective or callable, default=None
        The loss of a cascade of unlike members: an objective, a scikit-learn scorer, or the name of
        either. If None, the error rate.
    confidence : float, default=0.95
        Confidence level of `max_changed` and of `tolerance`.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads that may be used. The result is the same.

    Returns
    -------
    Policy
        It predicts from new outputs, or drives live members with `run`. Where no cascade beats one
        member or a fixed subset, it asks just those, and `details["note"]` says so.

    Examples
    --------
    >>> from ensprune_core import PoolOutputs, fit_policy
    >>> y = [0, 1, 1, 0]
    >>> outputs = PoolOutputs.from_labels([[0, 1, 0, 1], y], y, names=["a", "b"], costs=[1, 2])
    >>> print(fit_policy(outputs, max_cost=2))
    1. Ask b. Take its answer. (100% of the rows, at a cost of 2)
    """
    request = Request.among(locals())
    check_outputs(outputs)
    return policy_for(SelectionData.from_outputs(outputs), request)


class RoutedClassifier(PrunedClassifier):
    """A classifier that asks its members row by row. `route` makes one.

    Parameters
    ----------
    pool : estimator, booster or list of estimators
        The fitted classifier. It is not trained again.
    router : str or Router, default="cascade"
        The method or its name string.
    max_changed : float, default=None
        Upper limit on the fraction of new rows whose label differs from the full model's. With 0,
        or for trees with no limit at all, no label can change on any input.
    max_cost : float, default=None
        Upper limit on the mean cost of a row.
    costs : array-like of shape (n_members,) or "latency", default=None
        The cost of each member, in any unit. If None, each costs 1.
    tolerance : float, default=None
        Find the cheapest policy that loses at most this much against `reference`, in accuracy or
        the units of `objective`.
    reference : str, default="full"
        What `tolerance` is measured from: the "full" pool, the "best" member, or a member's name.
    objective : str, Objective or callable, default=None
        The loss of a cascade of unlike members: an objective, a scikit-learn scorer, or the name of
        either. If None, the error rate.
    confidence : float, default=0.95
        Confidence level of `max_changed` and of `tolerance`.
    random_state : int, RandomState or Generator, default=None
        Controls all randomness. Pass an int for reproducible results.
    n_jobs : int, default=None
        Number of threads that may be used. The result is the same.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    policy_ : Policy
        Which members are asked, and when a row stops.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> from ensprune_core import RoutedClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> RoutedClassifier(forest).fit(X).cost(X[:1]).tolist()
    [12.0]
    """

    def __init__(
        self,
        pool: Model,
        router: str | Router = "cascade",
        *,
        max_changed: float | None = None,
        max_cost: float | None = None,
        costs: ArrayLike | str | None = None,
        tolerance: float | None = None,
        reference: str = "full",
        objective: ObjectiveLike = None,
        confidence: float = 0.95,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.pool = pool
        self.router = router
        self.max_changed = max_changed
        self.max_cost = max_cost
        self.costs = costs
        self.tolerance = tolerance
        self.reference = reference
        self.objective = objective
        self.confidence = confidence
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Features,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **fit_params: Any,
    ) -> Self:
        """Fit the policy.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows that the pool has not seen.
        y : array-like of shape (n_samples,), default=None
            Their targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Sample weights.
        **fit_params : dict
            Only `groups`, whose rows count as one observation.

        Returns
        -------
        self
            The fitted estimator.
        """
        request, pruned = Request.among(vars(self)), ensemble_of(self.pool)
        if pruned is not None and (pruned.no_native_form or pruned.policy):
            raise EnspruneError("This model merges its members in its own way. Route its pool.")
        pool = open_pool(self.pool) if pruned is None else pruned.pool
        dataset = Dataset.checked(X, y, sample_weight, **fit_params)
        dataset = dataset.ordered_for(pool, pruned_on(self.pool))
        return self._adopt_fitted(made_with(routed_model(pool, dataset, request), dataset))

    @property
    def policy_(self) -> Policy:
        """Which members are asked, and when a row stops."""
        assert self._ensemble.policy is not None
        return self._ensemble.policy

    def cost(self, X: Features) -> Array:
        """Tell what each row costs.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            The number of members asked, a boosting round being one, or the sum of their `costs`.
        """
        X = self._transformed(X)
        return self._ensemble.routed.costs(X)

    def members_used(self, X: Features) -> Array:
        """Tell which members decide each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The input samples.

        Returns
        -------
        ndarray of bool of shape (n_samples, n_members)
            In the order of `policy_.names`.
        """
        X = self._transformed(X)
        return self._ensemble.routed.used(X)


def as_routed(ensemble: PrunedEnsemble, params: dict[str, Any]) -> RoutedClassifier:
    """A fitted estimator around a finished ensemble. Its `pool` holds just the members asked."""
    return RoutedClassifier(_kept_model(ensemble), **params)._adopt_fitted(ensemble)


def _kept_model(ensemble: PrunedEnsemble) -> Model:
    """With the decision threshold that the policy took over, so that another `fit` respects it."""
    assert ensemble.policy is not None
    pool, threshold = ensemble.pool, ensemble.policy.threshold
    model: Model = pool.wrap(pool.model)
    if threshold is None or threshold == pool.info.threshold:
        return model
    from sklearn.model_selection import FixedThresholdClassifier

    decider = FixedThresholdClassifier(model, threshold=threshold)
    decider.estimator_ = model
    return cast("Model", decider)
