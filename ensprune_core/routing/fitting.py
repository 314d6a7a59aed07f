"""From rows and a request to a policy, for a model or for saved predictions."""

import attrs
import numpy as np

from ..data.leakage import are_training_rows
from ..interfaces import DynamicRouter
from ..models.fidelity import check_stands_for_given, check_takes_rows_alone
from ..models.pool import FittedPool
from ..models.pruned import PrunedEnsemble
from ..models.routed import RoutedPool
from ..models.rows import Dataset, SelectionData
from ..models.wrapped import without_threshold
from ..values import EnspruneError, Policy, Selection
from ..values.selection import of_pool
from .cascades import cascade_for
from .dynamic import dynamic_policy
from .exits import exits_for
from .request import Request


def routed_model(pool: FittedPool, dataset: Dataset, request: Request) -> PrunedEnsemble:
    """It holds only the members that its policy asks, and no record of their training."""
    whole = pool
    pool, threshold = without_threshold(whole)
    if pool is not whole:  # `from_pool` will see only what the threshold held.
        check_stands_for_given(whole, dataset.X)
    data = SelectionData.from_pool(pool, dataset)
    policy, kept = policy_for(data, request, threshold), data.first(data.info.size)
    if len(policy.members) < pool.info.size and not (policy.prefixes or pool.adapter.refits):
        kept = Selection(sorted(policy.members))
    pool, kept = pool.subset(kept), Selection(kept.indices)
    columns = pool.features or whole.features
    ensemble = PrunedEnsemble(pool, of_pool(kept, data.info.size), columns, policy=policy)
    return ensemble.fitted_on(dataset.X)


def policy_on(data: SelectionData, request: Request) -> Policy:
    """For rows that were taken with the user's whole model, which may apply a threshold."""
    pool, threshold = without_threshold(data.pool)
    inner = data if pool is data.pool else attrs.evolve(data.ensembles[0], pool=pool)
    return policy_for(inner, request, threshold)


def imitates(data: SelectionData, request: Request) -> bool:
    """Whether members are added up until the rest would not change the model's own label."""
    info = data.info
    are_alike = info.trees or info.monotone or info.additive or not data.pool.has_outputs
    can_only_imitate = are_alike or request.max_changed is not None or not info.labelled
    return can_only_imitate and not isinstance(request.router, DynamicRouter)


def policy_for(data: SelectionData, request: Request, threshold: float | None = None) -> Policy:
    info, options = data.info, request.options
    if info.classes is None or len(info.classes) < 2:
        raise EnspruneError(
            "Routing stops once a row's class is sure, so it needs a classifier with one label a "
            "row. For regression, prune the model instead."
        )
    if info.masked:
        raise EnspruneError("Routing needs rows that no member has seen, not out-of-bag rows.")
    if threshold is not None and not 0 < threshold < 1:
        raise EnspruneError(
            f"Routing needs a decision threshold between 0 and 1, and this one is {threshold:.2f}. "
            "Set it on probabilities, where both classes can win."
        )
    by_exits = imitates(data, request) or threshold is not None  # A cascade would drop that.
    is_exact = by_exits and not (request.max_changed or options.max_cost or options.tolerance)
    if not is_exact and are_training_rows(data):
        raise EnspruneError(
            "The pool was trained on these rows, so its members agree on them more than they will "
            "on new ones. Pass rows that it has not seen, or max_changed=0."
        )
    if not data.pool.is_saved and data.pool.trees is None:  # Later members get only some rows.
        check_takes_rows_alone(data.pool, data.dataset.X, data.pool.predict, every=2)
    if isinstance(request.router, DynamicRouter):
        if threshold is not None:
            raise EnspruneError("Dynamic selection is a vote, so it takes no decision threshold.")
        return dynamic_policy(data, request, request.router)
    policy = exits_for(data, request, threshold) if by_exits else cascade_for(data, request)
    stopped = RoutedPool.whole(data.pool, policy).walk(data.dataset.X)[1]
    weights = data.targets.row_weights
    stopped = np.bincount(stopped, weights, len(policy.stages)) / weights.sum()
    details = {"router": str(request.router), "mean_cost": float(stopped @ policy.stage_costs)}
    form = data.pool.model.file_form if data.pool.is_saved else {}
    return attrs.evolve(policy, stopped=stopped, file_form=form, details=details | policy.details)
