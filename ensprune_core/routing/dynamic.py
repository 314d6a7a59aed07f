"""Fitting a dynamic router."""

import attrs
import numpy as np

from ..interfaces import DynamicRouter, Pruner
from ..models.neighbourhoods import Neighbourhoods, nearest
from ..models.rows import SelectionData
from ..registry import resolve
from ..registry.applicable import check_applicable
from ..selection.problem import Problem
from ..selection.solving import solve
from ..values import EnspruneError, Policy, Stage, copy_rows
from .request import Request


def dynamic_policy(data: SelectionData, request: Request, router: DynamicRouter) -> Policy:
    """Its one stage has the members that may be asked, and so the worst cost."""
    from sklearn.base import clone
    from sklearn.neighbors import NearestNeighbors

    _check(data, request, router)
    options, members = request.options, np.arange(data.info.size)
    if router.pruner is not None:
        pruner = resolve(router.pruner, Pruner)
        pruning = attrs.evolve(options, method=pruner, size=router.size, costs=None)
        members = np.unique(solve(Problem.of(pruning, data)).indices)
    data = data[np.flatnonzero(data.targets.row_weights)]
    outputs = data.outputs(router.asks_all and data.info.probabilities)
    search = NearestNeighbors() if router.neighbours is None else clone(router.neighbours)
    try:
        search.fit(copy_rows(data.dataset.X), outputs.y)
    except (TypeError, ValueError) as error:
        raise EnspruneError(
            f"The search for neighbours rejected the rows ({str(error).splitlines()[0]}). For "
            "categories or missing values, set the router's `neighbours` to a pipeline that "
            "encodes and imputes, and ends in NearestNeighbors."
        ) from error
    learned = router.learn(outputs.take(members), nearest(search, None, router.k))
    bare = attrs.evolve(router, neighbours=None, pruner=None, size=None)
    costs, best = Problem.for_rows(options, data).costs, outputs.correct.mean(axis=1).argmax()
    assert outputs.classes is not None
    return Policy(
        stages=[Stage(members=members)],
        classes=outputs.classes,
        names=outputs.names,
        costs=costs.by(costs.unit_of_asking).each,
        reads="probabilities" if outputs.has("probabilities") and router.asks_all else "labels",
        baselines={"best_single": Stage(members=[best])},
        dynamic=Neighbourhoods(bare, search, learned, members, outputs.y),
    )


def _check(data: SelectionData, request: Request, router: DynamicRouter) -> None:
    check_applicable(router, data.info)
    options = request.options
    if data.pool.is_saved or not data.pool.has_outputs:
        raise EnspruneError(
            f"The router '{router}' needs the rows' features, and members that vote. Pass route a "
            "forest, a bagging, a vote or a list of classifiers."
        )
    if not data.info.labelled or np.count_nonzero(data.targets.row_weights) <= router.k:
        raise EnspruneError(f"The router '{router}' needs y for more than {router.k} rows.")
    if (request.max_changed, options.max_cost, options.tolerance) != (None, None, None):
        raise EnspruneError(
            f"The router '{router}' keeps to no max_changed, max_cost or tolerance. For a lower "
            "cost, give it a pruner and a size."
        )
